"""Mass models whose primary is tabulated: plain, broken and splined power laws, with peaks."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Parameter, Values
from experiments.models.components.pairing import PairedMasses
from experiments.models.components.spline import Spline
from experiments.models.components.taper import FARTHEST_PEAK, taper_logit

_PANELS, _ORDER, _DRAW_NODES = 24, 8, 2**14
# Stands for ln 0 in a table, where interpolating would make NaN of minus infinity.
_LN_ZERO = -1e4


@dataclass(frozen=True)
class TabulatedMasses(PairedMasses):
    """p(m1) ~ S(m1) [(1 - sum of shares) C(m1) + the peaks], with one taper S for both masses.

    The continuum C is normalised from mmin to mmax, and each peak from mmin to grid_max.
    """

    constraint = f"mmin < mmax, and for each peak sigpp > 0 and mpp + {FARTHEST_PEAK} sigpp > mmin"

    @abstractmethod
    def _own_parameters(self) -> dict[str, Parameter]:
        """Those of the continuum and the peaks."""

    def _ln_continuum(self, mass: Any, point: Values) -> jax.Array:
        return -point["alpha"] * jnp.log(mass)

    def _peaks(self, point: Values) -> list[tuple[Any, Any, Any]]:
        """Each peak's share, mean and width."""
        return []

    def _peak_parameters(self, suffix: str = "") -> dict[str, Parameter]:
        return {
            f"mpp{suffix}": Parameter(
                "mean of a mass peak", "solMass", self.grid_min, self.grid_max
            ),
            f"sigpp{suffix}": Parameter("width of a mass peak", "solMass", low=0),
        }

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self._own_parameters() | self._common("beta", "mmin", "mmax", "delta_m")

    def allows(self, point: Values) -> Any:
        allowed = point["mmin"] < point["mmax"]
        for _, mean, width in self._peaks(point):
            allowed = allowed & (width > 0) & (mean + FARTHEST_PEAK * width > point["mmin"])
        return allowed

    def _continuum_integral(
        self, point: Values, low: Any, high: Any, factor: Any = jnp.ones_like
    ) -> jax.Array:
        edges = low * (high / low) ** np.linspace(0, 1, _PANELS + 1)

        def integrand(mass: jax.Array) -> jax.Array:
            return jnp.exp(self._ln_continuum(mass, point)) * factor(mass)

        return shapes.gauss_legendre(integrand, edges[:-1], edges[1:], _ORDER).sum()

    def _ln_primary(self, mass: Any, point: Values) -> tuple[jax.Array, jax.Array]:
        """ln[p(m1) / S(m1)], as it is below mmax and as it is above."""
        taper, low, high = self._tapers(point)[0], point["mmin"], point["mmax"]
        knee = jnp.clip(taper.end, low, high)
        flat = self._continuum_integral(point, knee, high)
        whole = flat + self._continuum_integral(point, low, knee)
        rest = 1 - sum(share for share, *_ in self._peaks(point))
        norm = rest * (flat + self._continuum_integral(point, low, knee, taper)) / whole
        above = jnp.full(jnp.shape(mass), _LN_ZERO)
        for share, mean, width in self._peaks(point):
            peak_norm, left = taper.peak_share(mean, width)
            above = jnp.logaddexp(
                above, jnp.log(share / peak_norm) - ((mass - mean) / width) ** 2 / 2
            )
            norm += share * left
        below = jnp.logaddexp(
            above, self._ln_continuum(mass, point) + jnp.log(jnp.maximum(rest, 0) / whole)
        )
        return below - jnp.log(norm), above - jnp.log(norm)

    def constants(self, point: Values) -> Values:
        taper = self._tapers(point)[0]
        pairing = self._ln_pairing_table(point["beta"], taper)
        below, above = self._ln_primary(self._table_masses, point)
        return {
            "point": {name: point[name] for name in self.parameters},
            "shortcut_above": taper.low + taper.width,
            "inverse_width": taper.inverse_width,
            "below": below + pairing,
            "above": above + pairing,
        }

    def primary_density(self, mass_1: jax.Array, constants: Values) -> jax.Array:
        point = constants["point"]
        ln_density = jnp.where(mass_1 <= point["mmax"], *self._ln_primary(mass_1, point))
        return jnp.where(
            mass_1 > point["mmin"], jnp.exp(ln_density) * self._tapers(point)[0](mass_1), 0
        )

    def shortcut_terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        point, mass_1 = constants["point"], features["mass_1"]
        above = (
            shapes.interpolated(constants["above"], features) if self._peaks(point) else -jnp.inf
        )
        exponent = jnp.where(
            mass_1 <= point["mmax"], shapes.interpolated(constants["below"], features), above
        )
        return exponent + point["beta"] * features["ln_mass_2"], 1 / (mass_1 - point["mmin"])

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        mass_2, mmin = features["mass_2"], constants["point"]["mmin"]
        exponent, factor = self.shortcut_terms(features, constants)
        factor /= 1 + shapes.exp(-taper_logit(mass_2, mmin, constants["inverse_width"]))
        return exponent, jnp.where(mass_2 > mmin, factor, 0)

    def _untapered_draws(
        self, rng: np.random.Generator, point: Values
    ) -> Callable[[int], np.ndarray]:
        edges = np.union1d(np.geomspace(point["mmin"], self.grid_max, _DRAW_NODES), point["mmax"])
        middles, own = (
            (edges[1:] + edges[:-1]) / 2,
            {k: np.float64(point[k]) for k in self.parameters},
        )
        with jax.enable_x64():
            ln_density = np.where(middles <= point["mmax"], *_ln_primary(self, middles, own))
        cumulative = np.append(0, np.cumsum(np.exp(ln_density) * np.diff(edges)))
        return lambda count: np.interp(rng.random(count) * cumulative[-1], cumulative, edges)


_ln_primary = jax.jit(TabulatedMasses._ln_primary, static_argnums=0)
_LAM = {"lam": Parameter("fraction in the mass peaks", low=0, high=1)}


@dataclass(frozen=True)
class MultiPeak(TabulatedMasses):
    """A power law with two peaks, of the shares lam lam_1 and lam (1 - lam_1)."""

    def _own_parameters(self) -> dict[str, Parameter]:
        first = {"lam_1": Parameter("fraction of the peaks in the first", low=0, high=1)}
        return (
            self._common("alpha")
            | _LAM
            | first
            | self._peak_parameters("_1")
            | self._peak_parameters("_2")
        )

    def _peaks(self, point: Values) -> list[tuple[Any, Any, Any]]:
        shares = point["lam"] * point["lam_1"], point["lam"] * (1 - point["lam_1"])
        return [
            (share, point[f"mpp_{n}"], point[f"sigpp_{n}"]) for n, share in enumerate(shares, 1)
        ]


@dataclass(frozen=True)
class BrokenPowerLaw(TabulatedMasses):
    """C(m) falls as m^-alpha_1 up to mmin + break_fraction (mmax - mmin), then as m^-alpha_2."""

    def _own_parameters(self) -> dict[str, Parameter]:
        return {
            "alpha_1": Parameter("negative power-law index of the primary mass below the break"),
            "alpha_2": Parameter("negative power-law index of the primary mass above the break"),
            "break_fraction": Parameter("place of the break between mmin and mmax", low=0, high=1),
        }

    def _ln_continuum(self, mass: Any, point: Values) -> jax.Array:
        knee = point["mmin"] + point["break_fraction"] * (point["mmax"] - point["mmin"])
        beyond = jnp.log(mass / knee)
        return -beyond * jnp.where(beyond < 0, point["alpha_1"], point["alpha_2"])


@dataclass(frozen=True)
class BrokenPowerLawPeak(BrokenPowerLaw):
    """`BrokenPowerLaw` with one peak, of the share lam."""

    def _own_parameters(self) -> dict[str, Parameter]:
        return super()._own_parameters() | _LAM | self._peak_parameters()

    def _peaks(self, point: Values) -> list[tuple[Any, Any, Any]]:
        return [(point["lam"], point["mpp"], point["sigpp"])]


@dataclass(frozen=True)
class SplinePowerLaw(TabulatedMasses):
    """C(m) ~ m^-alpha exp(f), with f a cubic spline through nodes evenly spaced in ln m.

    Edelman et al. 2022, arXiv:2109.06137.
    """

    nodes: int = 20

    @property
    def _spline(self) -> Spline:
        return Spline("fmass", self.nodes, np.log(self.grid_min), np.log(self.grid_max))

    def _own_parameters(self) -> dict[str, Parameter]:
        return self._common("alpha") | self._spline.parameters("the primary mass")

    def _ln_continuum(self, mass: Any, point: Values) -> jax.Array:
        return super()._ln_continuum(mass, point) + self._spline(jnp.log(mass), point)
