"""Checks the settings of `study=correlation`, and splits its catalogs into tasks."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import groupby

from experiments.config import Config
from experiments.correlation.catalogs import needs_events, shared_draws
from experiments.correlation.configuration import (
    FEWEST_EVENTS,
    Configuration,
    paper_configurations,
)
from experiments.correlation.shards import SHARD_CATALOGS
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.studies.correlation import tasks
from experiments.studies.correlation.own_bias import OwnBias
from experiments.studies.correlation.settings import CorrelationConfig
from experiments.studies.correlation.text import headline, table
from orchestrator import Runner, Task

__all__ = ["headline", "plan", "run", "table"]

# These limits catch a mistyped size before it runs. The first is 12 GB of results.
_MOST_CATALOGS = 10**9
_MOST_DRAWN_EVENTS = 10**11
_LARGEST_DRAWN_CATALOG = 10**6


def plan(config: Config) -> Task:
    """Plan the paper's configurations or, once any of their settings is given, that single one.

    Returns
    -------
    Task
        The one that gives the result. No task depends on another's answer, so all are known now.

    Raises
    ------
    InputError
        If a setting is out of range, or the user's bias function is unusable.
    """
    options: CorrelationConfig = config.correlation
    single = _single_configuration(options)
    configurations = [single] if single else paper_configurations()
    bias = OwnBias.read(options.bias, single.phi) if single and options.bias else None
    require_at_least("", config, seed=0)
    _check_sizes(options, configurations, own_bias=bias is not None)

    shards = []
    for index, start in enumerate(range(0, options.catalogs, SHARD_CATALOGS)):
        count = min(SHARD_CATALOGS, options.catalogs - start)
        for _, group in groupby(configurations, shared_draws):
            shard = tasks.CatalogShard(tuple(group), bias, config.seed, index, count)
            shards.append(tasks.CORRELATION_SHARD(shard))
    summary = tasks.CorrelationSummary(tuple(configurations), options.power if single else None)
    if not single or not single.rho_true:
        return tasks.CORRELATION(summary, shards=shards)
    # The search ignores the catalog's size, so the cells of a sweep over sizes share it.
    any_size = replace(single, catalog_size=FEWEST_EVENTS)
    search = tasks.REQUIRED_SIZE(tasks.SizeSearch(any_size, bias, config.seed, options.power))
    return tasks.CORRELATION(summary, shards=shards, search=search)


async def run(plan: Task, runner: Runner) -> Task:
    """Return the plan, which already is the task that gives the result."""
    return plan


def _single_configuration(options: CorrelationConfig) -> Configuration | None:
    """Build the user's configuration, or return None for the paper's."""
    values = {field.name: getattr(options, field.name) for field in fields(Configuration)}
    given = {name: value for name, value in values.items() if value is not None}
    case = options.case or ("single" if given or options.bias else "paper")
    if case not in ("paper", "single"):
        raise InputError(f"correlation.case is {case!r}; choose from paper, single")
    return Configuration(**given) if case == "single" else None


def _check_sizes(
    options: CorrelationConfig, configurations: Sequence[Configuration], own_bias: bool
) -> None:
    require_at_least("correlation", options, catalogs=1, power=0.5)
    most_catalogs = _MOST_CATALOGS // len(configurations)
    require_at_most("correlation", options, catalogs=most_catalogs, power=0.999)
    drawn = sum(each.catalog_size for each in configurations if needs_events(each, own_bias))
    if drawn > _LARGEST_DRAWN_CATALOG or drawn * options.catalogs > _MOST_DRAWN_EVENTS:
        raise InputError(
            f"a bias or a non-Gaussian population needs every event drawn, at most "
            f"{_LARGEST_DRAWN_CATALOG:.0e} a catalog and {_MOST_DRAWN_EVENTS:.0e} in all; lower "
            "correlation.catalog_size or correlation.catalogs"
        )
