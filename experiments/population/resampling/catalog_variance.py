"""From the refits of all realizations to the catalog variance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.catalogs.source_parameters import column_attrs
from experiments.errors import InputError
from experiments.labels import DRAW_DIMS, Glossary, flat_values, labelled
from experiments.models.model import Model
from experiments.population.curves import CURVES, QUANTILES, curve_grids, quantile_curves
from experiments.population.glossary import fit_glossary, labelled_points
from experiments.population.resampling.peaks import PeakSearch
from experiments.population.resampling.realizations import Realization
from experiments.population.resampling.refit import TEXTS

_RANKS = 5
_FLAGS = ("converged", "reweighted")
_COUNTS = ("likelihood_calls", "event_count")
_GLOSSARY: Glossary = {
    "segment_copies": "times that the realization holds the segment",
    "event_copies": "times that the realization holds the event",
    "method": "how the observing time was resampled",
    "segments": "equal segments of the timeline",
    "realizations": "resampled catalogs",
    "unconverged": "realizations that failed their checks",
    "converged": "whether the original fit and every realization passed their checks",
    "original_mean": "posterior mean of the original fit, in the parameter's units",
    "original_std": "posterior standard deviation of the original fit, in the parameter's units",
    "spread": "standard deviation of the posterior mean over catalogs, in the parameter's units",
    "spread_error": "Monte Carlo standard error of spread",
    "peak_credibility": "share of draws at which a peak counts as credible",
    "peak_probability": "share of the draws in which p(m1) has a peak in the range",
    "peak_probability_original": "peak_probability of the original fit",
    "peak_credible_share": "share of the realizations in which the peak is credible",
    "peak_credible_share_error": "binomial standard error of peak_credible_share",
    "shift": "change in the posterior mean without the segment, in the parameter's units",
    "shift_error": "Monte Carlo standard error of shift",
    "influential_segment": "segments whose removal moves the posterior mean most",
    "influential_events": "events in influential_segment",
    "influential_shift": "shift of influential_segment, in original_std",
    "influential_shift_error": "Monte Carlo standard error of influential_shift",
}


@dataclass(frozen=True)
class VarianceSummary:
    """What is needed to interpret the refits.

    Attributes
    ----------
    model
        The population model.
    method, seed
        Those of the realizations.
    peaks
        The ranges of mass in which to look for a peak.
    """

    model: Model
    method: str
    seed: int
    peaks: PeakSearch


def summarise_refits(
    settings: VarianceSummary,
    original: xr.DataTree,
    segments: xr.Dataset,
    refits: Sequence[xr.Dataset],
) -> xr.DataTree:
    """Join the refits, and measure how they scatter.

    Parameters
    ----------
    settings
        The model, the method and the peaks to look for.
    original
        The fit of the catalog as observed.
    segments
        Its timeline.
    refits
        The result of `refit_catalog` for each realization, in order.

    Returns
    -------
    xarray.DataTree
        The study's result. A realization that found no posterior holds NaN.

    Raises
    ------
    InputError
        If none found one.
    """
    example = next((refit for refit in refits if "draws" in refit), None)
    if example is None:
        raise InputError(f"no realization has a posterior: {refits[0].attrs['problems']}")
    nodes = {
        f"original/{name}": node.to_dataset().load() for name, node in original.children.items()
    }
    model = settings.model
    draws = _stacked("draws", example, refits)
    nodes |= _posteriors(model, example, draws)
    nodes["diagnostics"] = _diagnostics(model, example, refits)
    nodes["resampling"] = _multiplicities(settings, segments, len(refits))
    fit = flat_values(nodes["original/posterior"])
    nodes["curves"] = _curves(settings, fit, _stacked("curves", example, refits))
    unconverged = int((~nodes["diagnostics"]["converged"]).sum())
    names = example.attrs["posterior"]
    scalars = np.column_stack([model.as_table(fit), fit["rate"]])
    # Rounding would give a fixed parameter a width above zero.
    widths = np.where(np.ptp(scalars, axis=0) > 0, scalars.std(axis=0), 0)
    variables = {
        "method": settings.method,
        "segments": segments.sizes["segment"],
        "realizations": len(refits),
        "unconverged": unconverged,
        "converged": not unconverged and bool(original["diagnostics"]["converged"]),
        "original_mean": ("parameter", scalars.mean(axis=0)),
        "original_std": ("parameter", widths),
    }
    coords = {"parameter": names, "realization": np.arange(len(refits))}
    if settings.method == "jackknife":
        variables |= _influence(_stacked("shifts", example, refits), widths, segments)
        coords["rank"] = np.arange(min(_RANKS, len(refits))) + 1
    else:
        variables |= _bootstrap_spread(draws[:, : len(names)].mean(axis=2))
    if settings.peaks.ranges:
        variables |= _peaks(settings, fit, nodes["posterior"])
        coords["peak_range"] = settings.peaks.labels
    nodes["summary"] = labelled(_GLOSSARY, variables, **coords)
    return xr.DataTree.from_dict(nodes)


def _stacked(name: str, example: xr.Dataset, refits: Sequence[xr.Dataset]) -> np.ndarray:
    stacked = np.full((len(refits), *example[name].shape), np.nan)
    for row, refit in enumerate(refits):
        if name in refit:
            stacked[row] = refit[name].values
    return stacked


def _posteriors(model: Model, example: xr.Dataset, draws: np.ndarray) -> dict[str, xr.Dataset]:
    """Unpack the refits' draws, which are shaped (realization, variable, draw)."""
    table = draws.swapaxes(1, 2)[:, None]
    width = len(model.labels)
    posterior = model.from_table(table[..., :width]) | {"rate": table[..., width]}
    columns = np.moveaxis(table[..., width + 1 :], -1, 0)
    stats = dict(zip(example.attrs["sample_stats"], columns, strict=True))
    dims = "realization", *DRAW_DIMS
    return {
        "posterior": labelled_points(model, posterior, dims),
        "sample_stats": labelled_points(model, stats, dims),
    }


def _diagnostics(model: Model, example: xr.Dataset, refits: Sequence[xr.Dataset]) -> xr.Dataset:
    table = _stacked("diagnostics", example, refits).T
    numbers = dict(zip(example.attrs["diagnostics"], table, strict=True))
    numbers |= {name: numbers[name] == 1 for name in _FLAGS}
    numbers |= {name: np.nan_to_num(numbers[name]).astype(int) for name in _COUNTS}
    numbers |= {name: np.array([refit.attrs.get(name, "") for refit in refits]) for name in TEXTS}
    variables = {name: ("realization", values) for name, values in numbers.items()}
    return labelled(fit_glossary(model), variables, realization=np.arange(len(refits)))


def _multiplicities(settings: VarianceSummary, segments: xr.Dataset, count: int) -> xr.Dataset:
    realizations = (Realization(settings.method, index, settings.seed) for index in range(count))
    copies = np.array(
        [r.segment_multiplicities(segments.sizes["segment"]) for r in realizations], np.int16
    )
    variables = {
        "segment_copies": (("realization", "segment"), copies),
        "event_copies": (
            ("realization", "event"),
            copies[:, segments["event_segment"].values],
        ),
    }
    timeline = segments.drop_vars("injection_segment").load()
    return timeline.merge(labelled(_GLOSSARY, variables, realization=np.arange(count)))


def _spread(method: str, values: np.ndarray) -> np.ndarray:
    """The standard deviation over catalogs. A jackknife's own scatter is sqrt(N - 1) too small."""
    count = len(values)
    inflation = count - 1 if method == "jackknife" else count / max(count - 1, 1)
    return np.sqrt(inflation * np.nanvar(values, axis=0))


def _curves(
    settings: VarianceSummary, fit: dict[str, np.ndarray], packed: np.ndarray
) -> xr.Dataset:
    glossary: dict[str, tuple[str, str]] = {}
    variables = {}
    coords = {}
    start = 0
    originals = quantile_curves(settings.model, fit)
    for name, grid in curve_grids(settings.model).items():
        column, long_name, units, _ = CURVES[name]
        values = packed[:, :, start : start + grid.size]
        dims = "quantile", column
        start += grid.size
        coords[column] = (column, grid, column_attrs(column))
        edges = np.nanquantile(values, QUANTILES, axis=0)
        for suffix, meaning, entry in (
            ("", "", (("realization", *dims), values)),
            ("_original", " of the original fit", (dims, originals[name])),
            ("_range", ", by quantile of the realizations", (("across", *dims), edges)),
            (
                "_spread",
                ": standard deviation over catalogs",
                (dims, _spread(settings.method, values)),
            ),
        ):
            variables[name + suffix] = entry
            glossary[name + suffix] = long_name + meaning, units
    levels = list(QUANTILES)
    return labelled(
        glossary,
        variables,
        realization=np.arange(len(packed)),
        quantile=levels,
        across=levels,
        **coords,
    )


def _bootstrap_spread(means: np.ndarray) -> dict[str, object]:
    spread = _spread("bootstrap", means)
    squares = (means - np.nanmean(means, axis=0)) ** 2
    error = np.nanstd(squares, axis=0) / np.sqrt(len(means)) / (2 * np.where(spread > 0, spread, 1))
    return {"spread": ("parameter", spread), "spread_error": ("parameter", error)}


def _influence(packed: np.ndarray, widths: np.ndarray, segments: xr.Dataset) -> dict[str, object]:
    shifts, errors = packed.swapaxes(0, 1)
    inflation = (len(shifts) - 1) / len(shifts)
    offsets = shifts - shifts.mean(axis=0)
    # The shifts' own noise would add to their scatter.
    spread = np.sqrt(np.maximum(inflation * np.sum(offsets**2 - errors**2, axis=0), 0))
    error = inflation * np.linalg.norm(offsets * errors, axis=0) / np.where(spread > 0, spread, 1)
    ranked = np.argsort(-np.abs(shifts), axis=0, kind="stable")[:_RANKS]
    in_widths = np.take_along_axis(packed, ranked[:, None], 0) / np.where(
        widths > 0, widths, np.inf
    )
    events = _events_in(segments, ranked.T.ravel())
    per_segment = "realization", "parameter"
    per_rank = "parameter", "rank"
    return {
        "spread": ("parameter", spread),
        "spread_error": ("parameter", error),
        "shift": (per_segment, shifts),
        "shift_error": (per_segment, errors),
        "influential_segment": (per_rank, ranked.T),
        "influential_events": (per_rank, np.reshape(events, ranked.T.shape)),
        "influential_shift": (per_rank, in_widths[:, 0].T),
        "influential_shift_error": (per_rank, in_widths[:, 1].T),
    }


def _events_in(segments: xr.Dataset, wanted: Iterable[int]) -> list[str]:
    names = segments["event"].values
    own = segments["event_segment"].values
    return [", ".join(map(str, names[own == segment])) for segment in wanted]


def _peaks(
    settings: VarianceSummary, fit: dict[str, np.ndarray], posterior: xr.Dataset
) -> dict[str, object]:
    search = settings.peaks
    model = settings.model
    draws = {str(name): values.values[:, 0] for name, values in posterior.items()}
    shares = np.full((len(draws["rate"]), len(search.ranges)), np.nan)
    for row in np.flatnonzero(np.isfinite(draws["rate"][:, 0])):
        shares[row] = search.probabilities(model, {k: v[row] for k, v in draws.items()})
    known = shares[np.isfinite(shares[:, 0])]
    credible = np.mean(known >= search.credibility, axis=0)
    return {
        "peak_credibility": search.credibility,
        "peak_probability": (("realization", "peak_range"), shares),
        "peak_probability_original": ("peak_range", search.probabilities(model, fit)),
        "peak_credible_share": ("peak_range", credible),
        "peak_credible_share_error": (
            "peak_range",
            np.sqrt(credible * (1 - credible) / len(known)),
        ),
    }
