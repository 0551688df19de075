"""A user's own merger rate as a function of redshift, or that of a gwpopulation model."""

from dataclasses import dataclass, field
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Number, Parameter, Values
from experiments.models.components.own_code import (
    Definition,
    Options,
    Shapes,
    check_traces,
    gwpopulation_model,
    parameters_of,
    plain_parameters,
)
from experiments.models.components.redshift import Redshift, rates_in_jax
from experiments.models.gwpopulation_backend import jax_gwpopulation

# What turns the rate of a gwpopulation model into its density.
_GWPOPULATION_DENSITY = ("__call__", "probability", "differential_spacetime_volume", "dvc_dz")


@dataclass(frozen=True)
class PythonRedshift(Redshift):
    """A merger rate that a user's function gives.

    Attributes
    ----------
    function
        Called as `function(columns, point)`, it gives ln R(z) in JAX, up to a constant.
    shapes
        Its hyperparameters.
    """

    kind: ClassVar[str] = "python_redshift"
    # The rate may have steps.
    quadrature_order = 512

    function: Definition = field(kw_only=True)
    shapes: Shapes = field(kw_only=True)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return plain_parameters(self.shapes)

    def ln_rate(self, point: Values, columns: Values) -> Number:
        """Compute ln R for some sources at a point, up to a constant."""
        return self.function(dict(columns), {name: point[name] for name in self.parameters})

    def rate(self, point: Values, redshift: Number) -> Number:
        return jnp.exp(self.ln_rate(point, {"redshift": jnp.asarray(redshift)}))

    def _rates(self, points: Values, redshift: np.ndarray) -> np.ndarray:
        return rates_in_jax(self, points, redshift)

    def try_out(self) -> None:
        """Show a mistake before any data are read, such as p(z) in place of R(z)."""
        check_traces(self.function, self.ln_rate, self.columns, self.parameters)
        trials = {name: np.multiply.outer([0.5, 1, 2], np.ones(s)) for name, s in self.shapes}
        local, distant = self._rates(trials, np.array([0, self.z_max / 2])).T
        if (local == 0).all() and (distant > 0).any():
            raise InputError(
                f"{self.function.name} gives no mergers at z = 0, where the rate is quoted. For "
                "the redshift it must give ln R(z), the rate per comoving volume, without dVc/dz"
            )


@dataclass(frozen=True)
class GwpopulationRedshift(PythonRedshift):
    """The `psi_of_z` of one of gwpopulation's redshift models, made with `options`."""

    kind: ClassVar[str] = "gwpopulation_redshift"

    options: Options = ()

    @classmethod
    def of(cls, function: Definition, shapes: Shapes, options: Options) -> "GwpopulationRedshift":
        """Make the component, with the model's own largest redshift and cosmology.

        Parameters
        ----------
        function, options
            The class, and the arguments of its constructor.
        shapes
            Its hyperparameters, or none for those that it declares.

        Raises
        ------
        InputError
            If the class defines no merger rate, or has a cosmology to fit.
        """
        with function.code.imports():
            base = jax_gwpopulation("a gwpopulation component").models.redshift._Redshift
        model = gwpopulation_model(function, options)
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
        shapes = shapes or parameters_of(model)
        return cls(float(model.z_max), model.cosmo_model, options, function=function, shapes=shapes)

    def ln_rate(self, point: Values, columns: Values) -> Number:
        model = gwpopulation_model(self.function, self.options)
        own = {name: point[name] for name in self.parameters}
        with self.function.code.imports(), jax.ensure_compile_time_eval():
            return jnp.log(model.psi_of_z(columns["redshift"], **own))
