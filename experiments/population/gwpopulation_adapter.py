"""The same likelihood computed by gwpopulation, as a cross-check and as the peer in benchmarks."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

from experiments.catalogs.cosmology import astropy_cosmology
from experiments.errors import InputError
from experiments.models.components.base import Number, Values
from experiments.models.components.power_laws import BrokenPowerLawTwoPeaks
from experiments.models.gwpopulation_backend import jax_gwpopulation
from experiments.models.model import Model
from experiments.population.estimate import CatalogSize, Estimate, ln_sample_weights

# gwpopulation's names for some kinds of component.
_SMOOTHED = {
    "power_law_peak": "SinglePeak",
    "broken_power_law": "BrokenPowerLaw",
    "broken_power_law_peak": "BrokenPowerLawPeak",
    "multi_peak": "MultiPeak",
}
_REDSHIFTS = {
    "power_law_redshift": "PowerLawRedshift",
    "madau_dickinson_redshift": "MadauDickinsonRedshift",
}


def _implied_parameters(model: Model) -> dict[str, float]:
    """The parameters of gwpopulation's models that are constants in ours."""
    cosmology = astropy_cosmology(model.cosmology)
    # gwpopulation's named cosmologies leave out neutrinos, which moves ln L by up to 0.1.
    matter = float(1 - cosmology.Ode0)
    implied = {"amax": 1.0, "mu_spin": 1.0, "H0": float(cosmology.H0.value), "Om0": matter}
    return {name: value for name, value in implied.items() if name not in model.parameters}


def _broken_two_peaks(gwpopulation: Any, low: float, top: float, grid: tuple[int, int]) -> Any:
    """The GWTC-4 mass model, which gwpopulation lacks, from its parts."""
    models = gwpopulation.models.mass

    def primary(mass: Number, p: Values) -> Number:
        power_law = models.double_power_law_primary_mass(
            mass,
            p["alpha_1"],
            p["alpha_2"],
            p["mlow_1"],
            top,
            (p["break_mass"] - p["mlow_1"]) / (top - p["mlow_1"]),
        )
        first, second = (
            gwpopulation.utils.truncnorm(mass, p[f"mpp_{n}"], p[f"sigpp_{n}"], top, p["mlow_1"])
            for n in (1, 2)
        )
        rest = 1 - p["lam_0"] - p["lam_1"]
        mixture = p["lam_0"] * power_law + p["lam_1"] * first + rest * second
        return mixture * smoothed.smoothing(mass, p["mlow_1"], top, p["delta_m_1"])

    def density(dataset: Values, **p: Number) -> Number:
        # Its own grid is linear, and too coarse up to 300 solar masses.
        masses = jnp.geomspace(low, top, 4 * grid[0])
        norm = jnp.trapezoid(primary(masses, p), masses)
        pairing = smoothed.p_q(dataset, p["beta"], p["mlow_2"], p["delta_m_2"])
        return primary(dataset["mass_1"], p) / norm * pairing

    smoothed = models.BaseSmoothedMassDistribution(low, top, grid, cache=False)
    density.variable_names = list(BrokenPowerLawTwoPeaks().parameters)  # type: ignore[attr-defined]
    return density


def _gaussian_spins(truncnorm: Any, dataset: Values, mu_chi: Number, sigma_chi: Number) -> Number:
    first, second = (truncnorm(dataset[name], mu_chi, sigma_chi, 1, 0) for name in ("a_1", "a_2"))
    return first * second


def _counterparts(gwpopulation: Any, model: Model, mass_grid: tuple[int, int]) -> Any:
    """A fresh gwpopulation model. Its mass models cache by array shape, so none is shared."""
    models = gwpopulation.models
    parts = []
    for part in model.components:
        # A subclass may have another density, so only a built-in class itself has a counterpart.
        kind = vars(type(part)).get("kind")
        if kind in _SMOOTHED:
            mass = getattr(models.mass, f"{_SMOOTHED[kind]}SmoothedMassDistribution")
            parts.append(mass(*part.span("mass_1"), normalization_shape=mass_grid))
        elif kind == "broken_power_law_two_peaks":
            parts.append(_broken_two_peaks(gwpopulation, *part.span("mass_1"), mass_grid))
        elif kind == "truncated_power_law":
            parts.append(models.mass.power_law_primary_mass_ratio)
        elif kind in ("gaussian_chi_eff", "gaussian_chi_p"):
            parts.append(getattr(models.spin, kind))
        elif kind == "gaussian_spins":
            parts.append(partial(_gaussian_spins, gwpopulation.utils.truncnorm))
            parts[-1].variable_names = list(part.parameters)
        elif kind == "beta_spins" and len(part.columns) == 2:
            parts.append(models.spin.iid_spin_magnitude_beta)
        elif kind in ("tilt_mixture", "free_tilt_mixture"):
            parts.append(models.spin.iid_spin_orientation_gaussian_isotropic)
        elif kind in _REDSHIFTS:
            redshift = getattr(models.redshift, _REDSHIFTS[kind])
            parts.append(redshift(part.span("redshift")[1], cosmo_model="FlatLambdaCDM"))
        elif kind != "uniform_spins":
            raise InputError(f"the gwpopulation likelihood has no counterpart of {part}")
    return gwpopulation.hyperpe.Model(parts, cache=False)


class GwpopulationLikelihood:
    """gwpopulation's jitted `HyperparameterLikelihood`, with the interface of `Likelihood`.

    Creating one switches gwpopulation to JAX, and JAX to `precision`, for the whole process.
    """

    def __init__(
        self,
        model: Model,
        events: xr.Dataset,
        injections: xr.Dataset,
        mass_grid: tuple[int, int] = (1000, 500),
        precision: type = np.float64,
    ) -> None:
        gwpopulation = jax_gwpopulation("the gwpopulation likelihood")
        jax.config.update("jax_enable_x64", precision is np.float64)
        self.model = model
        self.size = CatalogSize.of(events, injections)
        counts = self.size.sample_counts
        implied = _implied_parameters(model)

        def table(source: xr.Dataset) -> dict[str, np.ndarray]:
            columns = {name: source[name].values for name in model.columns}
            return columns | {"ln_prior": -ln_sample_weights(source)}

        def with_beta_shapes(point: Values) -> Any:
            return gwpopulation.conversions.convert_to_beta_parameters({**point, **implied})

        found = {name: jnp.asarray(column) for name, column in table(injections).items()}
        selection = gwpopulation.vt.ResamplingVT(
            _counterparts(gwpopulation, model, mass_grid),
            found | injections.attrs,
            n_events=counts.size,
            enforce_convergence=False,
        )
        samples = pd.DataFrame(table(events))
        #: gwpopulation's own object.
        self.native = gwpopulation.hyperpe.HyperparameterLikelihood(
            [
                samples[end - count : end]
                for count, end in zip(counts, counts.cumsum(), strict=True)
            ],
            _counterparts(gwpopulation, model, mass_grid),
            selection_function=selection,
            conversion_function=with_beta_shapes,
            require_equal_samples=bool((counts == counts[0]).all()),
        )
        # The interpolants of the mass models are built on first use, which must not be traced.
        self._estimate(dict.fromkeys(model.parameters, 0.5))
        self._compiled = jax.jit(self._estimate)

    def _estimate(self, point: Values) -> jax.Array:
        point, _ = self.native.conversion_function(point)
        counts = self.size.sample_counts
        selection = self.native.selection_function
        ln_means, variances = self.native._compute_per_event_ln_bayes_factors(point)
        efficiency, efficiency_variance = selection.detection_efficiency(point)
        relative_variance = efficiency_variance / efficiency**2
        return jnp.array(
            [
                ln_means.sum() - counts.size * jnp.log(efficiency),
                variances.sum(),
                counts.size**2 * relative_variance,
                1 / (variances + 1 / counts).max(),
                1 / (relative_variance + 1 / self.size.total_generated),
                efficiency * selection.surveyed_hypervolume(point),
            ]
        )

    def __call__(self, points: Values) -> Estimate:
        """Evaluate at points given as one value or 1-D array per hyperparameter."""
        names = list(self.model.parameters)
        rows = self.model.as_table(points)
        values = np.array([self._compiled(dict(zip(names, row, strict=True))) for row in rows])
        # gwpopulation gives NaN where an event or the injections have no support.
        values[~np.isfinite(values).all(axis=1)] = (-np.inf, np.inf, np.inf, 0, 0, 0)
        return Estimate(*values.T.astype(float))
