"""The same likelihood computed by gwpopulation, as a cross-check and as the peer in benchmarks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

from experiments.errors import InputError, import_optional
from experiments.population import components
from experiments.population.components.base import Values
from experiments.population.likelihood import CatalogSize, Estimate, ln_sample_weights
from experiments.population.model import Model


def _implied_parameters(model: Model) -> dict[str, float]:
    """The parameters of gwpopulation's models that are constants in ours."""
    import astropy.cosmology

    cosmology = getattr(astropy.cosmology, model.redshift.cosmology)
    # gwpopulation's named cosmologies leave out neutrinos, which moves ln L by up to 0.1.
    matter = float(1 - cosmology.Ode0)
    return {"amax": 1.0, "mu_spin": 1.0, "H0": float(cosmology.H0.value), "Om0": matter}


def _counterparts(gwpopulation: Any, model: Model, mass_grid: tuple[int, int]) -> Any:
    """A fresh gwpopulation model. Its mass models cache by array shape, so none is shared."""
    models, parts = gwpopulation.models, []
    for part in model.components:
        match part:
            case components.PowerLawPeak(grid_min, grid_max):
                mass = models.mass.SinglePeakSmoothedMassDistribution
                parts.append(mass(grid_min, grid_max, normalization_shape=mass_grid))
            case components.BetaSpins():
                parts.append(models.spin.iid_spin_magnitude_beta)
            case components.UniformSpins():
                pass
            case components.TiltMixture():
                parts.append(models.spin.iid_spin_orientation_gaussian_isotropic)
            case components.PowerLawRedshift(z_max):
                parts.append(models.redshift.PowerLawRedshift(z_max, cosmo_model="FlatLambdaCDM"))
            case _:
                raise InputError(f"likelihood=gwpopulation has no counterpart of {part}")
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
        with import_optional("likelihood=gwpopulation"):
            import gwpopulation
        gwpopulation.set_backend("jax")
        jax.config.update("jax_enable_x64", precision is np.float64)
        self.model = model
        self.size = CatalogSize.of(events, injections)
        counts, implied = self.size.sample_counts, _implied_parameters(model)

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
        counts, selection = self.size.sample_counts, self.native.selection_function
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
