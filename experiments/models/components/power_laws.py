"""The mass models that are a `TaperedPowerLaw`, which gives their equation."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Number, Parameter, Values
from experiments.models.components.spline import Spline
from experiments.models.components.taper import FARTHEST_PEAK, Taper
from experiments.models.components.tapered_power_law import Peak, PowerLaw, TaperedPowerLaw

# The spline's integrals take this many Gauss-Legendre panels, of this order.
_PANELS = 24
_ORDER = 8
_DRAW_NODES = 2**14


@dataclass(frozen=True)
class PowerLawPeak(TaperedPowerLaw):
    """Power Law + Peak: m^-alpha up to mmax, and a peak of the share lam at mpp.

    One taper, from mmin to mmin + delta_m, holds for both masses.

    References
    ----------
    Talbot & Thrane 2018, arXiv:1801.02699.
    """

    kind: ClassVar[str] = "power_law_peak"
    constraint = f"mmin < mmax, sigpp > 0 and mpp + {FARTHEST_PEAK} sigpp > mmin"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self._common("alpha", "beta", "mpp", "sigpp", "lam", "mmin", "mmax", "delta_m")

    def power_law(self, point: Values) -> PowerLaw:
        return PowerLaw((point["alpha"],), 1.0, point["mmax"])

    def peaks(self, point: Values) -> list[Peak]:
        return [Peak(point["lam"], point["mpp"], point["sigpp"])]


@dataclass(frozen=True)
class MultiPeak(PowerLawPeak):
    """`PowerLawPeak` with two peaks, of the shares lam lam_1 and lam (1 - lam_1)."""

    kind: ClassVar[str] = "multi_peak"
    constraint = TaperedPowerLaw.constraint

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            **self._common("alpha"),
            "lam": Parameter("fraction in the mass peaks", low=0, high=1),
            "lam_1": Parameter("fraction of the peaks in the first", low=0, high=1),
            **self._common("mpp_1", "sigpp_1", "mpp_2", "sigpp_2"),
            **self._common("beta", "mmin", "mmax", "delta_m"),
        }

    def peaks(self, point: Values) -> list[Peak]:
        return [
            Peak(point["lam"] * point["lam_1"], point["mpp_1"], point["sigpp_1"]),
            Peak(point["lam"] * (1 - point["lam_1"]), point["mpp_2"], point["sigpp_2"]),
        ]


_BREAK = {"break_fraction": Parameter("place of the break between mmin and mmax", low=0, high=1)}


@dataclass(frozen=True)
class BrokenPowerLaw(TaperedPowerLaw):
    """m^-alpha_1 up to mmin + break_fraction (mmax - mmin), and then m^-alpha_2 up to mmax."""

    kind: ClassVar[str] = "broken_power_law"

    @property
    def parameters(self) -> dict[str, Parameter]:
        shared = self._common("beta", "mmin", "mmax", "delta_m")
        return self._common("alpha_1", "alpha_2") | _BREAK | shared

    def power_law(self, point: Values) -> PowerLaw:
        pivot = point["mmin"] + point["break_fraction"] * (point["mmax"] - point["mmin"])
        return PowerLaw((point["alpha_1"], point["alpha_2"]), pivot, point["mmax"])


@dataclass(frozen=True)
class BrokenPowerLawPeak(BrokenPowerLaw):
    """`BrokenPowerLaw` with a peak of the share lam at mpp."""

    kind: ClassVar[str] = "broken_power_law_peak"

    @property
    def parameters(self) -> dict[str, Parameter]:
        others = self._common("lam", "mpp", "sigpp", "beta", "mmin", "mmax", "delta_m")
        return self._common("alpha_1", "alpha_2") | _BREAK | others

    def peaks(self, point: Values) -> list[Peak]:
        return [Peak(point["lam"], point["mpp"], point["sigpp"])]


@dataclass(frozen=True)
class BrokenPowerLawTwoPeaks(TaperedPowerLaw):
    """Broken Power Law + 2 Peaks, the default of GWTC-4, as fitted in arXiv:2603.00239.

    The power law has the share lam_0, breaks at break_mass and goes on to `grid_max`. The peaks
    have the shares lam_1 and 1 - lam_0 - lam_1. Each mass has a taper of its own.
    """

    kind: ClassVar[str] = "broken_power_law_two_peaks"
    constraint = (
        "mlow_2 <= mlow_1 < break_mass, lam_0 + lam_1 <= 1, and for each peak sigpp > 0 and "
        f"mpp + {FARTHEST_PEAK} sigpp > mlow_1"
    )

    grid_min: float = 3.0
    grid_max: float = 300.0

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            **self._common("alpha_1", "alpha_2"),
            "break_mass": self._mass("mass of the break"),
            **self._common("mpp_1", "sigpp_1", "mpp_2", "sigpp_2"),
            "lam_0": Parameter("fraction in the broken power law", low=0, high=1),
            "lam_1": Parameter("fraction in the first mass peak", low=0, high=1),
            "mlow_1": self._mass("minimum primary mass"),
            "delta_m_1": Parameter("width of the primary's low-mass taper", "solMass", low=0),
            "mlow_2": self._mass("minimum secondary mass"),
            "delta_m_2": Parameter("width of the secondary's low-mass taper", "solMass", low=0),
            **self._common("beta"),
        }

    def allows(self, point: Values) -> Number:
        ordered = (point["mlow_2"] <= point["mlow_1"]) & (point["mlow_1"] < point["break_mass"])
        return super().allows(point) & ordered & (point["lam_0"] + point["lam_1"] <= 1)

    def tapers(self, point: Values) -> tuple[Taper, Taper]:
        return (
            Taper(point["mlow_1"], point["delta_m_1"], self.grid_max),
            Taper(point["mlow_2"], point["delta_m_2"], self.grid_max),
        )

    def power_law(self, point: Values) -> PowerLaw:
        return PowerLaw((point["alpha_1"], point["alpha_2"]), point["break_mass"], None)

    def peaks(self, point: Values) -> list[Peak]:
        return [
            Peak(point["lam_1"], point["mpp_1"], point["sigpp_1"]),
            Peak(1 - point["lam_0"] - point["lam_1"], point["mpp_2"], point["sigpp_2"]),
        ]


@dataclass(frozen=True)
class SplinePowerLaw(TaperedPowerLaw):
    """m^-alpha exp(f) up to mmax, with f a cubic spline.

    Attributes
    ----------
    nodes
        The number of its nodes, which are evenly spaced in ln m over the grid.

    References
    ----------
    Edelman et al. 2022, arXiv:2109.06137.
    """

    kind: ClassVar[str] = "spline_power_law"

    nodes: int = 20

    @property
    def _spline(self) -> Spline:
        return Spline("fmass", self.nodes, np.log(self.grid_min), np.log(self.grid_max))

    @property
    def parameters(self) -> dict[str, Parameter]:
        shared = self._common("beta", "mmin", "mmax", "delta_m")
        return self._common("alpha") | self._spline.parameters("the primary mass") | shared

    def power_law(self, point: Values) -> PowerLaw:
        return PowerLaw((point["alpha"],), 1.0, point["mmax"])

    def ln_perturbation(self, point: Values, mass: Number) -> jax.Array:
        return self._spline(jnp.log(mass), point)

    def _untapered(self, point: Values, mass: Number) -> jax.Array:
        return jnp.exp(self.power_law(point).ln(jnp.log(mass)) + self.ln_perturbation(point, mass))

    def _power_law_integrals(self, point: Values) -> tuple[jax.Array, jax.Array]:
        taper = self.tapers(point)[0]

        def integral(low: Number, high: Number, tapered: bool) -> jax.Array:
            def integrand(mass: jax.Array) -> jax.Array:
                return self._untapered(point, mass) * (taper(mass) if tapered else 1)

            edges = low * (high / low) ** np.linspace(0, 1, _PANELS + 1)
            return shapes.gauss_legendre(integrand, edges[:-1], edges[1:], _ORDER).sum()

        knee = jnp.clip(taper.end, taper.low, point["mmax"])
        above = integral(knee, point["mmax"], False)
        return above + integral(taper.low, knee, False), above + integral(taper.low, knee, True)

    def _draw_untapered(self, rng: np.random.Generator, point: Values, size: int) -> np.ndarray:
        edges = np.geomspace(point["mmin"], point["mmax"], _DRAW_NODES)
        own = {name: np.float64(point[name]) for name in self.parameters}
        with jax.enable_x64():
            densities = np.asarray(_compiled_untapered(self, own, (edges[1:] + edges[:-1]) / 2))
        return shapes.draw_tabulated(rng, edges, densities, size)


_compiled_untapered = jax.jit(SplinePowerLaw._untapered, static_argnums=0)
