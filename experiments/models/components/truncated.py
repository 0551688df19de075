"""The mass model with sharp edges, whose normalisations have closed forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Parameter, Values
from experiments.models.components.pairing import PairedMasses
from experiments.models.components.taper import Taper

# Stands for an index of zero, at which the mass ratio's normalisation is 0 / 0.
_NEARLY_ZERO = 1e-12


@dataclass(frozen=True)
class TruncatedMasses(PairedMasses):
    """p(m1) ~ m1^-alpha from mmin to mmax. Fishbach & Holz 2017, arXiv:1709.08584.

    p(q | m1) = (beta + 1) q^beta / (1 - (mmin / m1)^(beta + 1)), for m2 above mmin.
    """

    constraint = "mmin < mmax"
    shortcut_feature = None

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self._common("alpha", "beta", "mmin", "mmax")

    def allows(self, point: Values) -> Any:
        return point["mmin"] < point["mmax"]

    def constants(self, point: Values) -> Values:
        alpha, beta, mmin, mmax = (point[name] for name in self.parameters)
        return {
            "alpha": alpha,
            "beta": beta,
            "power": -(alpha + beta + 1),
            "index": jnp.where(beta == -1, _NEARLY_ZERO, beta + 1),
            "ln_mmin": jnp.log(mmin),
            "mmax": mmax,
            "ln_norm": jnp.log(shapes.power_law_integral(-alpha, mmin, mmax)),
        }

    def primary_density(self, mass_1: jax.Array, constants: Values) -> jax.Array:
        ln_mass = jnp.log(mass_1)
        inside = (ln_mass > constants["ln_mmin"]) & (mass_1 <= constants["mmax"])
        return jnp.where(inside, jnp.exp(-constants["alpha"] * ln_mass - constants["ln_norm"]), 0)

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        ln_mass_1, ln_mass_2 = features["ln_mass_1"], features["ln_mass_2"]
        index, ln_mmin = constants["index"], constants["ln_mmin"]
        exponent = constants["power"] * ln_mass_1 - constants["ln_norm"]
        # The lower edge is tested in logarithms, so that rounding cannot cross the pole there.
        inside = (ln_mass_2 > ln_mmin) & (features["mass_1"] <= constants["mmax"])
        pairing = -index / shapes.expm1(index * (ln_mmin - ln_mass_1))
        return exponent + constants["beta"] * ln_mass_2, jnp.where(inside, pairing, 0)

    def _untapered_draws(
        self, rng: np.random.Generator, point: Values
    ) -> Callable[[int], np.ndarray]:
        return partial(shapes.draw_power_law, rng, -point["alpha"], point["mmin"], point["mmax"])

    def _tapers(self, point: Values) -> tuple[Taper, Taper]:
        return (Taper(point["mmin"], 0.0, self.grid_max),) * 2
