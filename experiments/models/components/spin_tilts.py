"""Distributions of the cosines c1 and c2 of the spins' tilts."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.spin_magnitudes import SplineSpins


@dataclass(frozen=True)
class TiltMixture(Component):
    """Each binary is isotropic, or has both spins near alignment.

        p(c1, c2) = (1 - xi) / 4 + xi TN(c1; 1, sigma, -1, 1) TN(c2; 1, sigma, -1, 1)

    References
    ----------
    Talbot & Thrane 2017, arXiv:1704.08370.
    """

    kind: ClassVar[str] = "tilt_mixture"
    constraint = "sigma_spin > 0"
    columns = ("cos_tilt_1", "cos_tilt_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "xi_spin": Parameter("fraction of binaries with aligned spins", low=0, high=1),
            "sigma_spin": Parameter("width of the aligned spins in cos(tilt)", low=0),
        }

    def mode(self, point: Values) -> Number:
        """Give the mean of the normals at a point."""
        return 1.0

    def widths(self, point: Values) -> tuple[Number, Number]:
        """Give the width of each spin's normal at a point."""
        return point["sigma_spin"], point["sigma_spin"]

    def allows(self, point: Values) -> Number:
        first, second = self.widths(point)
        return (first > 0) & (second > 0)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        first, second = (
            shapes.ln_truncated_normal(columns[name], self.mode(point), width, -1, 1)
            for name, width in zip(self.columns, self.widths(point), strict=True)
        )
        density = (1 - point["xi_spin"]) / 4 + point["xi_spin"] * jnp.exp(first + second)
        return jnp.where(jnp.isfinite(first + second), shapes.safe_log(density), -jnp.inf)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        widths = np.array(self.widths(point), float)[:, None]
        aligned = shapes.draw_truncated_normal(rng, self.mode(point), widths, -1, 1, (2, size))
        is_aligned = rng.random(size) < point["xi_spin"]
        cosines = np.where(is_aligned, aligned, rng.uniform(-1, 1, (2, size)))
        return dict(zip(self.columns, cosines, strict=True))


@dataclass(frozen=True)
class FreeTiltMixture(TiltMixture):
    """`TiltMixture` with its normals centred on mu_spin, and not on alignment."""

    kind: ClassVar[str] = "free_tilt_mixture"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "xi_spin": Parameter("fraction of binaries with a preferred tilt", low=0, high=1),
            "mu_spin": Parameter("preferred cos(tilt)", low=-1, high=1),
            "sigma_spin": Parameter("width about the preferred cos(tilt)", low=0),
        }

    def mode(self, point: Values) -> Number:
        return point["mu_spin"]


@dataclass(frozen=True)
class IndependentTilts(TiltMixture):
    """`TiltMixture` with a width for each spin, sigma_1 and sigma_2."""

    kind: ClassVar[str] = "independent_tilts"
    constraint = "sigma_1 > 0 and sigma_2 > 0"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "xi_spin": super().parameters["xi_spin"],
            "sigma_1": Parameter("width in cos_tilt_1 of aligned spins", low=0),
            "sigma_2": Parameter("width in cos_tilt_2 of aligned spins", low=0),
        }

    def widths(self, point: Values) -> tuple[Number, Number]:
        return point["sigma_1"], point["sigma_2"]


@dataclass(frozen=True)
class SplineTilts(SplineSpins):
    """`SplineSpins` for the cosines of both tilts."""

    kind: ClassVar[str] = "spline_tilts"
    columns = ("cos_tilt_1", "cos_tilt_2")
