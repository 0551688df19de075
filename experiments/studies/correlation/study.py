"""`study=correlation`: how often a population shows a correlation that is not there."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import groupby
from math import isnan
from typing import Any

import numpy as np
import xarray as xr

from experiments.config import Config
from experiments.correlation import tables
from experiments.correlation.catalogs import (
    checked_shifts,
    needs_events,
    shared_draws,
)
from experiments.correlation.configuration import Configuration, paper_configurations
from experiments.correlation.power import required_size
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.studies.common.own import read_own_code
from orchestrator import Runner, Task, TaskType
from orchestrator.own_code import OwnCode
from storage import Appended

_MOST_CATALOGS, _MOST_DRAWN_EVENTS, _LARGEST_DRAWN_CATALOG = 10**9, 10**11, 10**6


@dataclass(frozen=True)
class UserBias:
    """A user's function. Its file, and the user's modules that it imports, are part of each key."""

    code: OwnCode
    name: str

    def __call__(self, theta_1: np.ndarray, theta_2: np.ndarray, phi: np.ndarray) -> Any:
        with self.code.imports():
            return getattr(self.code.load(), self.name)(theta_1, theta_2, phi)


@dataclass(frozen=True)
class Shard:
    """Some catalogs of the configurations that share their draws."""

    group: tuple[Configuration, ...]
    bias: UserBias | None
    seed: int
    index: int = 0
    count: int = 0


@dataclass(frozen=True)
class Collection:
    """The configurations of a result, and the detection rate that a catalog should reach."""

    configurations: tuple[Configuration, ...]
    power: float | None


def _simulate(shard: Shard) -> xr.Dataset:
    return tables.simulate_shard(shard.group, shard.seed, shard.index, shard.count, shard.bias)


def _search(settings: tuple[Shard, float]) -> xr.Dataset:
    shard, power = settings
    size = required_size(shard.group[0], power, shard.seed, shard.bias)
    return xr.Dataset({"size": float(size)})


def _collect(collection: Collection, *inputs: xr.Dataset) -> Appended:
    configurations = collection.configurations
    parts = [part for x in inputs if "estimates" in x for part in tables.by_configuration(x)]
    groups = [parts[row :: len(configurations)] for row in range(len(configurations))]
    more = {}
    if collection.power is not None:
        size = float(inputs[-1].get("size", np.nan))
        more = {"power": collection.power, "required_catalog_size": size}
    head = xr.DataTree.from_dict({"summary": tables.summary_table(configurations, groups, **more)})
    return Appended(head, "catalogs", "catalog", tables.catalog_pieces(configurations, groups))


CORRELATION_SHARD = TaskType("correlation_shard", 3, _simulate)
REQUIRED_SIZE = TaskType("required_size", 1, _search)
CORRELATION = TaskType("correlation", 2, _collect, lazy_inputs=True)


def plan(config: Config) -> Task:
    """The paper's configurations or, once any setting is given, that one."""
    options = config.correlation
    given = {
        f.name: v for f in fields(Configuration) if (v := getattr(options, f.name)) is not None
    }
    case = options.case or ("single" if given or options.bias else "paper")
    if case not in ("paper", "single"):
        raise InputError(f"correlation.case is {case!r}; choose from paper, single")
    configurations = [Configuration(**given)] if case == "single" else paper_configurations()
    bias = (
        _user_bias(options.bias, configurations[0]) if options.bias and case == "single" else None
    )
    require_at_least("", config, seed=0)
    require_at_least("correlation", options, catalogs=1, power=0.5)
    require_at_most(
        "correlation", options, catalogs=_MOST_CATALOGS // len(configurations), power=0.999
    )
    drawn = sum(c.catalog_size for c in configurations if needs_events(c, bias is not None))
    if drawn > _LARGEST_DRAWN_CATALOG or drawn * options.catalogs > _MOST_DRAWN_EVENTS:
        raise InputError(
            f"a bias or a non-Gaussian population needs every event drawn, at most "
            f"{_LARGEST_DRAWN_CATALOG:.0e} a catalog and {_MOST_DRAWN_EVENTS:.0e} in all; lower "
            "correlation.catalog_size or correlation.catalogs"
        )
    full = tables.SHARD_CATALOGS
    counts = [min(full, options.catalogs - start) for start in range(0, options.catalogs, full)]
    inputs = [
        CORRELATION_SHARD(Shard(tuple(group), bias, config.seed, index, count))
        for index, count in enumerate(counts)
        for _, group in groupby(configurations, shared_draws)
    ]
    if configurations[0].rho_true:
        any_size = Shard((replace(configurations[0], catalog_size=3),), bias, config.seed)
        inputs.append(REQUIRED_SIZE((any_size, options.power)))
    power = options.power if case == "single" else None
    return CORRELATION(Collection(tuple(configurations), power), *inputs)


def _user_bias(text: str, configuration: Configuration) -> UserBias:
    path, _, name = text.rpartition(":")
    if not path:
        raise InputError(f"correlation.bias is {text!r}, but must be FILE.py:FUNCTION")
    bias = UserBias(read_own_code("correlation.bias", path), name)
    if not callable(getattr(bias.code.load(), name, None)):
        raise InputError(f"correlation.bias: {path} defines no function {name}")
    trial = np.random.default_rng(0).standard_normal((2, 20, 30))
    checked_shifts(bias, trial, np.full(trial.shape[1:], configuration.phi))
    return bias


async def run(plan: Task, runner: Runner) -> Task:
    """No task depends on another's answer."""
    return plan


def headline(scalars: dict[str, Any]) -> str:
    """The rates of one configuration."""
    if "summary/catalogs" not in scalars:
        return "every configuration of arXiv:2606.21076"
    one = {name.removeprefix("summary/"): value for name, value in scalars.items()}

    def rates(name: str) -> str:
        text = _percent(one, name)
        # Runs of release 0.1.0 have no exact rates.
        if f"exact_{name}" in one:
            text += f" (exact posterior: {_percent(one, f'exact_{name}')})"
        return text

    text = f"false positives in {rates('false_positive_rate')}"
    if one["rho_true"]:
        size = one["required_catalog_size"]
        needs = "is out of reach" if isnan(size) else f"takes {size:.0f} events"
        text = (
            f"detected in {rates('detection_rate')}, and {one['power']:.1%} {needs}; the 90% "
            f"interval misses the truth in {rates('false_positive_rate')}"
        )
    return (
        f"by the Gaussian approximation, {text}; of {one['catalogs']} catalogs, "
        f"{one['nonpositive_variance']} have no estimate and {one['rho_beyond_one']} have |rho| > 1"
    )


def table(tree: xr.DataTree) -> str:
    """Each configuration's quantiles, false positives and unphysical estimates."""
    summary = tree["summary"].to_dataset().load()
    if "configuration" not in summary.dims:
        summary = summary.expand_dims(configuration=[""])
    width = max(map(len, labels := summary["configuration"].values))
    rates = {"false_positive_rate": "false, Gaussian", "exact_false_positive_rate": "false, exact"}
    rates = {name: head for name, head in rates.items() if name in summary}
    heads = [f"{head:>9}" for head in ("rho 5%", "median", "95%", "sigma")]
    heads += [f"{head:>17}" for head in rates.values()]
    heads += [f"{head:>10}" for head in ("no est.", "|rho|>1")]
    lines = [" " * width + "".join(heads)]
    for row, label in enumerate(labels):
        one = {name: variable.values[row] for name, variable in summary.items()}
        cells = [f" {value:8.3f}" for value in (*one["rho"], one["sigma_rho"][1])]
        cells += [f" {_percent(one, name):>16}" for name in rates]
        cells += [f"{one[name]:10d}" for name in ("nonpositive_variance", "rho_beyond_one")]
        lines.append(f"{label:{width}}" + "".join(cells))
    return "\n".join(lines)


def _percent(values: Mapping[Any, float], name: str) -> str:
    return tables.percent_text(values[name], values[f"{name}_error"])
