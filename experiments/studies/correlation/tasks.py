"""The tasks that simulate the toy model's catalogs and add up their estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.correlation.configuration import Configuration
from experiments.correlation.power import required_size
from experiments.correlation.shards import by_configuration, simulate_shard
from experiments.correlation.summary import catalog_pieces, summary_table
from experiments.errors import name_settings
from experiments.studies.common.costs import copying_cost
from experiments.studies.correlation.own_bias import OwnBias
from orchestrator import Cost, TaskType
from storage import Appended

name_settings(Configuration, "correlation")

# Round figures from docs/benchmarks.md. A catalog stores three numbers in float32.
_SECONDS_A_CATALOG = 1e-6
_BYTES_A_CATALOG = 12
_SEARCH_SECONDS = 3


@dataclass(frozen=True)
class CatalogShard:
    """The arguments of `simulate_shard`."""

    group: tuple[Configuration, ...]
    bias: OwnBias | None
    seed: int
    index: int
    count: int


@dataclass(frozen=True)
class SizeSearch:
    """The arguments of `required_size`."""

    configuration: Configuration
    bias: OwnBias | None
    seed: int
    power: float


@dataclass(frozen=True)
class CorrelationSummary:
    """What a result covers.

    Attributes
    ----------
    configurations
        In the order in which each shard number's tasks hold them.
    power
        For a single case, the detection rate that its required catalog size reaches.
    """

    configurations: tuple[Configuration, ...]
    power: float | None


def _simulate(shard: CatalogShard) -> xr.Dataset:
    return simulate_shard(shard.group, shard.seed, shard.index, shard.count, shard.bias)


def _shard_cost(shard: CatalogShard) -> Cost:
    catalogs = shard.count * len(shard.group)
    return Cost(0.05 + _SECONDS_A_CATALOG * catalogs, _BYTES_A_CATALOG * catalogs)


def _search(search: SizeSearch) -> xr.Dataset:
    size = required_size(search.configuration, search.power, search.seed, search.bias)
    return xr.Dataset({"size": float(size)})


def _search_cost(_: SizeSearch) -> Cost:
    return Cost(_SEARCH_SECONDS)


def _summarise(
    settings: CorrelationSummary, shards: Sequence[xr.Dataset], search: xr.Dataset | None = None
) -> Appended:
    configurations = settings.configurations
    parts = [part for shard in shards for part in by_configuration(shard)]
    grouped = [parts[row :: len(configurations)] for row in range(len(configurations))]
    more = {}
    if settings.power is not None:
        more["power"] = settings.power
        more["required_catalog_size"] = np.nan if search is None else float(search["size"])
    tree = xr.DataTree.from_dict({"summary": summary_table(configurations, grouped, **more)})
    return Appended(tree, "catalogs", "catalog", catalog_pieces(configurations, grouped))


CORRELATION_SHARD = TaskType("correlation_shard", 3, _simulate, estimate=_shard_cost)
REQUIRED_SIZE = TaskType("required_size", 1, _search, estimate=_search_cost)
CORRELATION = TaskType("correlation", 2, _summarise, lazy_inputs=True, estimate=copying_cost)
