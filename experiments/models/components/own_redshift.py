"""A user's own merger rate as a function of redshift, or that of a gwpopulation model."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Parameter, Samples, Values
from experiments.models.components.batches import BATCH, in_batches
from experiments.models.components.plugins import (
    Definition,
    Options,
    check_traces,
    gwpopulation_model,
    parameters_of,
)
from experiments.models.components.redshift import Redshift
from experiments.models.gwpopulation_backend import jax_gwpopulation

# What turns the rate of a gwpopulation model into its density.
_GWPOPULATION_DENSITY = ("__call__", "probability", "differential_spacetime_volume", "dvc_dz")


@dataclass(frozen=True)
class PythonRedshift(Redshift):
    """`function(samples, point)` is ln R(z) in JAX, up to a constant."""

    # The rate may have steps.
    quadrature_order = 512

    function: Definition = field(kw_only=True)
    names: tuple[str, ...] = field(kw_only=True)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: Parameter(name) for name in self.names}

    def _ln_rate(self, samples: Values, point: Values) -> Any:
        return self.function(samples, point)

    def _rate(self, stretch: Any, point: Values) -> Any:
        return jnp.exp(self._ln_rate({"redshift": jnp.asarray(stretch - 1)}, point))

    def _rates(self, stretch: np.ndarray, points: Values) -> np.ndarray:
        own = {name: points[name] for name in self.names}
        return in_batches(partial(_rates, self, stretch), own)

    def try_out(self) -> None:
        """Show a mistake before any data are read, such as p(z) in place of R(z)."""
        check_traces(self.function, self._ln_rate, self.columns, self.names)
        trials = dict.fromkeys(self.names, np.array([0.5, 1.0, 2.0]))
        local, distant = self._rates(np.array([1, 1 + self.z_max / 2]), trials).T
        if (local == 0).all() and (distant > 0).any():
            raise InputError(
                f"{self.function.name} gives no mergers at z = 0, where the rate is quoted. For "
                "the redshift it must give ln R(z), the rate per comoving volume, without dVc/dz"
            )

    def ln_base(self, samples: Samples) -> np.ndarray:
        return super().ln_base(samples) - np.log1p(samples["redshift"])

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {"redshift": np.minimum(samples["redshift"], self.z_max)}

    def constants(self, point: Values) -> Values:
        own = {name: point[name] for name in self.names}
        return {"point": own, "ln_norm": self._ln_norm(own)}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, float]:
        return self._ln_rate(features, constants["point"]) - constants["ln_norm"], 1.0


@partial(jax.jit, static_argnums=0)
def _rates(part: PythonRedshift, stretch: jax.Array, points: Values) -> jax.Array:
    return jax.vmap(partial(part._rate, stretch), axis_size=BATCH)(points)


@dataclass(frozen=True)
class GwpopulationRedshift(PythonRedshift):
    """The `psi_of_z` of one of gwpopulation's redshift models, made with `options`."""

    options: Options = ()

    @classmethod
    def of(
        cls, function: Definition, names: tuple[str, ...], options: Options
    ) -> "GwpopulationRedshift":
        """With the model's own top redshift and cosmology."""
        with function.code.imports():
            base = jax_gwpopulation("a gwpopulation component").models.redshift._Redshift
        model: Any = gwpopulation_model(function, options)
        if not isinstance(model, base) or any(
            getattr(type(model), name) is not getattr(base, name) for name in _GWPOPULATION_DENSITY
        ):
            raise InputError(
                f"{function.name} defines no merger rate. A redshift model must extend "
                "gwpopulation's _Redshift, and give its shape as psi_of_z"
            )
        if model.cosmology_names:
            raise InputError(
                f"the cosmology cannot be fitted; in place of {model.cosmo_model}, set "
                "options.cosmo_model to a named one such as Planck15"
            )
        names = names or parameters_of(model)
        return cls(float(model.z_max), model.cosmo_model, options, function=function, names=names)

    def _ln_rate(self, samples: Values, point: Values) -> Any:
        model: Any = gwpopulation_model(self.function, self.options)
        with self.function.code.imports(), jax.ensure_compile_time_eval():
            return jnp.log(model.psi_of_z(samples["redshift"], **point))
