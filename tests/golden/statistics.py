"""A few numbers for each variable of a result, and how far each may move without a real change."""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp, ndtr, softmax

from experiments.population.resampling.shared_pool import unpack_batch

# These tell how a sampler went, or on what, and jump about from one path to the next.
_ONLY_PRESENT = {
    *("seconds", "likelihood_calls", "effective_samples", "pareto_k", "repeat_tension"),
    *("problems", "railing", "widenings", "frequency_nodes"),
}
# Short arrays hold one quantity in each row, and are compared row by row.
_MOST_ROWS = 24
_NUMBER = re.compile(r"-?\d+\.\d*(?:e[+-]?\d+)?")


class Statistic(NamedTuple):
    """A `value`, whose rounding error is a small share of `scale`. Counts and text have none."""

    value: float
    scale: float


def statistics_of(result: Any) -> dict[str, Statistic]:
    """The statistics of a task's result, by the path of each variable."""
    if isinstance(result, xr.DataArray):
        result = result.to_dataset()
    if isinstance(result, xr.Dataset):
        result = xr.DataTree(result)
    found: dict[str, Statistic] = {}
    for node in result.subtree:
        for name, values in _variables(node.to_dataset(inherit=False)):
            path = f"{node.path}/{name}".lstrip("/")
            if name.rpartition("/")[2] in _ONLY_PRESENT:
                found[path] = Statistic(0, 0)
            else:
                found.update(_of_array(path, np.asarray(values)))
    return found


def _variables(node: xr.Dataset) -> Iterator[tuple[str, Any]]:
    if "candidates" in node.attrs:
        yield from _of_pool(node)
        return
    for name, variable in node.variables.items():
        labels = node.attrs.get(name)
        if isinstance(labels, list) and variable.shape[:1] == (len(labels),):
            yield from zip((f"{name}/{label}" for label in labels), variable.values, strict=True)
        else:
            yield str(name), variable.values
    for name, value in node.attrs.items():
        if isinstance(value, Mapping):
            yield from ((f"attrs/{name}/{key}", item) for key, item in value.items())
        else:
            yield f"attrs/{name}", value


def _of_pool(node: xr.Dataset) -> Iterator[tuple[str, Any]]:
    """A pilot run's points follow its proposal, and mean something only with their weights."""
    batch = unpack_batch(node)
    weights = softmax(batch.ln_weights())
    kept = weights > 0
    yield "variables", " ".join(sorted(map(str, node.variables)))
    yield "ln_evidence", logsumexp(batch.ln_weights())
    yield "points", weights @ ndtr(batch.points)
    yield "ln_likelihood", weights[kept] @ batch.evaluation.ln_likelihood[kept]
    yield "margin", weights[kept] @ batch.evaluation.margin[kept]
    if "members" in node:
        yield "members", node["members"].values[..., kept] @ weights[kept]


def _of_array(path: str, values: np.ndarray) -> Iterator[tuple[str, Statistic]]:
    if values.dtype.kind in "OUST":
        text = "\n".join(map(str, values.flat))
        yield f"{path} text", Statistic(zlib.crc32(_NUMBER.sub("", text).encode()), 0)
        values = np.array(_NUMBER.findall(text), float)
        if not values.size:
            return
    values = values.squeeze()
    if values.ndim > 1 and len(values) <= _MOST_ROWS:
        for index, row in enumerate(values):
            yield from _of_numbers(f"{path}[{index}]", row.ravel())
    else:
        yield from _of_numbers(path, values.ravel())


def _of_numbers(path: str, values: np.ndarray) -> Iterator[tuple[str, Statistic]]:
    finite = values[np.isfinite(values)].astype(float)
    if finite.size < values.size or not values.size:
        yield f"{path} not finite", Statistic(values.size - finite.size, 0)
    if not finite.size:
        return
    scale = float(np.sqrt(np.mean(finite**2)))
    yield path, Statistic(float(finite.mean()), scale)
    if finite.size > 1:
        # Unlike the mean, this notices another order or spread, even of times near 1e9 s.
        signs = np.where(np.arange(finite.size) < finite.size / 2, 1, 2)
        spread = float(np.mean(signs * np.abs(finite - finite.mean())))
        yield f"{path} spread", Statistic(spread, spread + 1e-2 * scale)
