"""A toy detector, with no waveforms, whose posteriors and selection are exact for each other.

It measures ln(detector-frame m1), q, ln z and the spins with independent Gaussian errors, and
detects a source when the measured values look loud enough.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from experiments.catalogs import event_catalog, injection_set
from experiments.errors import InputError
from experiments.population import Model
from experiments.population.components.shapes import draw_truncated_normal
from experiments.seeding import stream

# The error and physical range of each measured quantity. Masses and redshifts are logarithms.
_MEASURED = {
    "mass_1": (0.12, -np.inf, np.inf),
    "redshift": (0.25, -np.inf, np.inf),
    "mass_ratio": (0.2, 0.0, 1.0),
    "a_1": (0.3, 0.0, 1.0),
    "a_2": (0.4, 0.0, 1.0),
    "cos_tilt_1": (0.6, -1.0, 1.0),
    "cos_tilt_2": (0.8, -1.0, 1.0),
}
_LOUDNESS_THRESHOLD = 30.0
_CHUNK = 50_000
_MOST_DRAWS_PER_EVENT = 100_000
_ANALYSIS_YEARS = 0.1

Columns = dict[str, np.ndarray]


def _observe(
    rng: np.random.Generator, model: Model, population: Mapping[str, float], size: int
) -> tuple[Columns, Columns]:
    """The true and measured values of those among `size` sources that are detected."""
    if set(model.columns) != _MEASURED.keys():
        raise InputError(f"a simulated catalog needs a model over {', '.join(_MEASURED)}")
    true = model.draw(rng, population, size)
    exact = true | {
        "mass_1": np.log(true["mass_1"] * (1 + true["redshift"])),
        "redshift": np.log(true["redshift"]),
    }
    measured = {name: rng.normal(exact[name], error) for name, (error, _, _) in _MEASURED.items()}
    redshift = np.exp(measured["redshift"])
    loudness = np.exp(5 / 6 * measured["mass_1"]) / (redshift * (1 + redshift))
    found = loudness > _LOUDNESS_THRESHOLD
    return tuple({name: table[name][found] for name in _MEASURED} for table in (true, measured))  # type: ignore[return-value]


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in _MEASURED}


def toy_events(
    model: Model, population: Mapping[str, float], size: int, samples: int, seed: int
) -> xr.Dataset:
    """A catalog of `size` detections, with `samples` posterior samples each."""
    parts: list[Columns] = []
    while sum(part["mass_1"].size for part in parts) < size:
        if len(parts) * _CHUNK > _MOST_DRAWS_PER_EVENT * size:
            raise InputError("the simulated population is too faint to be detected")
        parts.append(_observe(stream(seed, "toy events", len(parts)), model, population, _CHUNK)[1])
    measured, rng = _joined(parts), stream(seed, "toy samples")
    columns = {
        name: draw_truncated_normal(rng, measured[name][:size, None], *shape, (size, samples))
        for name, shape in _MEASURED.items()
    }
    columns["redshift"] = np.exp(columns["redshift"])
    columns["mass_1"] = np.exp(columns["mass_1"]) / (1 + columns["redshift"])
    # The prior is flat in the measured quantities; this is its density in the model's.
    columns["prior"] = 1 / (columns["mass_1"] * columns["redshift"])
    return event_catalog(
        {name: column.ravel() for name, column in columns.items()}, np.full(size, samples)
    )


def toy_injections(
    model: Model, population: Mapping[str, float], draws: int, seed: int
) -> xr.Dataset:
    """The detected ones among `draws` sources."""
    parts = [
        _observe(
            stream(seed, "toy injections", start), model, population, min(_CHUNK, draws - start)
        )[0]
        for start in range(0, draws, _CHUNK)
    ]
    found = _joined(parts)
    return injection_set(
        found | {"prior": model.density(found, population)}, draws, _ANALYSIS_YEARS
    )
