"""The tapered power law with peaks, of which the LVK's mass models are special cases."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Number, Values
from experiments.models.components.masses import PairedMasses
from experiments.models.components.taper import FARTHEST_PEAK


class Peak(NamedTuple):
    """A normal peak, with its `share` of the primaries before the taper, `mean` and `width`."""

    share: Number
    mean: Number
    width: Number


class PowerLaw(NamedTuple):
    """A power law that may have a break, and need not be normalised.

    Attributes
    ----------
    alphas
        It falls as (m / pivot)^-alpha. With two indices, the first holds below the pivot.
    pivot
        The mass of the break. Without one, any mass will do.
    high
        Where it ends, or None for the top of the model's masses.
    """

    alphas: tuple[Number, ...]
    pivot: Number
    high: Number | None

    def ln(self, ln_mass: Number) -> jax.Array:
        """Compute its logarithm from that of the mass, without regard to where it ends."""
        beyond = ln_mass - jnp.log(self.pivot)
        if len(self.alphas) == 1:
            return -self.alphas[0] * beyond
        below, above = self.alphas
        return -jnp.where(beyond < 0, below, above) * beyond


@dataclass(frozen=True)
class TaperedPowerLaw(PairedMasses):
    """A power law C with normal peaks, under a taper S.

      p(m1) ~ S(m1) [(1 - sum of the shares) C(m1) + sum of share TN(m1; mean, width)]

    C and each peak are normalised from the foot of the taper, the peaks up to `grid_max`. A
    subclass names its hyperparameters, and says which `power_law` and `peaks` they describe.
    """

    constraint = f"mmin < mmax, and for each peak sigpp > 0 and mpp + {FARTHEST_PEAK} sigpp > mmin"

    @abstractmethod
    def power_law(self, point: Values) -> PowerLaw:
        """Give the power law at a point."""

    def peaks(self, point: Values) -> list[Peak]:
        """Give the peaks at a point."""
        return []

    def ln_perturbation(self, point: Values, mass: Number) -> Number:
        """Compute the log of a factor on the power law. Only the spline model has one."""
        return 0.0

    def allows(self, point: Values) -> Number:
        low = self.tapers(point)[0].low
        high = self.power_law(point).high
        allowed = low < (self.grid_max if high is None else high)
        for _, mean, width in self.peaks(point):
            allowed = allowed & (width > 0) & (mean + FARTHEST_PEAK * width > low)
        return allowed

    def _segments(self, point: Values) -> list[tuple[Number, Number, Number]]:
        """Give the index, and the lowest and highest mass, on each side of any break."""
        alphas, pivot, high = self.power_law(point)
        edges = [self.tapers(point)[0].low, self.grid_max if high is None else high]
        if len(alphas) == 2:
            edges.insert(1, pivot)
        return [(-alpha, *edges[n : n + 2]) for n, alpha in enumerate(alphas)]

    def _power_law_integrals(self, point: Values) -> tuple[jax.Array, jax.Array]:
        """Integrate the power law without the taper, and with it."""
        taper = self.tapers(point)[0]
        pivot = self.power_law(point).pivot
        whole: Number = 0.0
        tapered: Number = 0.0
        for index, low, high in self._segments(point):
            whole += shapes.power_law_integral(index, low, high) / pivot**index
            tapered += taper.power_law_integral(index, low, high) / pivot**index
        return whole, tapered

    def amplitudes(self, point: Values) -> tuple[jax.Array, list[jax.Array]]:
        """Normalise the distribution at a point.

        Returns
        -------
        of_power_law, of_peaks
            The factors on the power law and on each exp(-(m - mean)^2 / (2 width^2)), with which
            their sum times the taper is p(m1).
        """
        taper = self.tapers(point)[0]
        peaks = self.peaks(point)
        whole, tapered = self._power_law_integrals(point)
        of_power_law = jnp.maximum(1 - sum(peak.share for peak in peaks), 0) / whole
        total = of_power_law * tapered
        of_peaks = []
        for share, mean, width in peaks:
            of_peaks.append(share / shapes.gaussian_integral(mean, width, taper.low, self.grid_max))
            total += of_peaks[-1] * taper.peak_integral(mean, width)
        return of_power_law / total, [amplitude / total for amplitude in of_peaks]

    def ln_primary(self, point: Values, mass_1: Number) -> jax.Array:
        return self.ln_scaled(point, self.amplitudes(point), mass_1)

    def ln_scaled(
        self, point: Values, amplitudes: tuple[jax.Array, list[jax.Array]], mass_1: Number
    ) -> jax.Array:
        """Compute `ln_primary` at `mass_1`, given the `amplitudes` of the `point`."""
        of_power_law, of_peaks = amplitudes
        power_law = self.power_law(point)
        density = jnp.exp(power_law.ln(jnp.log(mass_1)) + self.ln_perturbation(point, mass_1))
        density *= of_power_law
        if power_law.high is not None:
            density = jnp.where(mass_1 <= power_law.high, density, 0)
        for amplitude, (_, mean, width) in zip(of_peaks, self.peaks(point), strict=True):
            density += amplitude * jnp.exp(-(((mass_1 - mean) / width) ** 2) / 2)
        density = jnp.where(mass_1 <= self.grid_max, density, 0)
        return shapes.safe_log(density) + self.tapers(point)[0].ln(mass_1)

    def _draw_untapered(self, rng: np.random.Generator, point: Values, size: int) -> np.ndarray:
        low = self.tapers(point)[0].low
        peaks = self.peaks(point)
        segments = self._segments(point)
        sides = np.ones(1)
        if len(segments) > 1:
            pivot = self.power_law(point).pivot
            with jax.enable_x64():
                sides = np.array([shapes.power_law_integral(*s) / pivot ** s[0] for s in segments])
        shares = [peak.share for peak in peaks]
        shares.extend((1 - sum(shares)) * sides / sides.sum())
        parts = np.searchsorted(np.cumsum(shares[:-1]), rng.random(size), "right")
        masses = np.empty(size)
        for part, (_, mean, width) in enumerate(peaks):
            rows = parts == part
            masses[rows] = shapes.draw_truncated_normal(
                rng, mean, width, low, self.grid_max, int(rows.sum())
            )
        for part, segment in enumerate(segments, len(peaks)):
            rows = parts == part
            masses[rows] = shapes.draw_power_law(rng, *segment, int(rows.sum()))
        return masses
