"""The default mass model of GWTC-4."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Parameter, Values
from experiments.models.components.pairing import PairedMasses
from experiments.models.components.taper import FARTHEST_PEAK, Taper, taper_logit

_PEAKS = (("mpp_1", "sigpp_1"), ("mpp_2", "sigpp_2"))


@dataclass(frozen=True)
class BrokenPowerLawTwoPeaks(PairedMasses):
    """Broken Power Law + 2 Peaks, in which each mass has a taper of its own.

    p(m1) ~ S1(m1) [lam_0 B(m1) + lam_1 TN(m1; mpp_1, sigpp_1) + lam_2 TN(m1; mpp_2, sigpp_2)]

    B falls as m^-alpha_1 below break_mass and m^-alpha_2 above, and lam_2 = 1 - lam_0 - lam_1.
    All three are normalised from mlow_1 to grid_max. As fitted in arXiv:2603.00239.
    """

    constraint = (
        "mlow_2 <= mlow_1 < break_mass, lam_0 + lam_1 <= 1, and for each peak sigpp > 0 and "
        f"mpp + {FARTHEST_PEAK} sigpp > mlow_1"
    )

    grid_min: float = 3.0
    grid_max: float = 300.0

    @property
    def parameters(self) -> dict[str, Parameter]:
        grid = (self.grid_min, self.grid_max)
        return {
            "alpha_1": Parameter("negative power-law index of the primary mass below the break"),
            "alpha_2": Parameter("negative power-law index of the primary mass above the break"),
            "break_mass": Parameter("mass of the break", "solMass", *grid),
            "mpp_1": Parameter("mean of the first mass peak", "solMass", *grid),
            "sigpp_1": Parameter("width of the first mass peak", "solMass", low=0),
            "mpp_2": Parameter("mean of the second mass peak", "solMass", *grid),
            "sigpp_2": Parameter("width of the second mass peak", "solMass", low=0),
            "lam_0": Parameter("fraction in the broken power law", low=0, high=1),
            "lam_1": Parameter("fraction in the first mass peak", low=0, high=1),
            "mlow_1": Parameter("minimum primary mass", "solMass", *grid),
            "delta_m_1": Parameter("width of the primary's low-mass taper", "solMass", low=0),
            "mlow_2": Parameter("minimum secondary mass", "solMass", *grid),
            "delta_m_2": Parameter("width of the secondary's low-mass taper", "solMass", low=0),
            **self._common("beta"),
        }

    def allows(self, point: Values) -> Any:
        low = point["mlow_1"]
        allowed = (point["mlow_2"] <= low) & (low < point["break_mass"])
        for mean, width in _PEAKS:
            allowed &= (point[width] > 0) & (point[mean] + FARTHEST_PEAK * point[width] > low)
        return allowed & (point["lam_0"] + point["lam_1"] <= 1)

    def _tapers(self, point: Values) -> tuple[Taper, Taper]:
        return (
            Taper(point["mlow_1"], point["delta_m_1"], self.grid_max),
            Taper(point["mlow_2"], point["delta_m_2"], self.grid_max),
        )

    def _branches(self, point: Values) -> list[tuple[Any, Any, Any]]:
        """The index and the range of the power law on each side of the break."""
        return [
            (-point["alpha_1"], point["mlow_1"], point["break_mass"]),
            (-point["alpha_2"], point["break_mass"], self.grid_max),
        ]

    def constants(self, point: Values) -> Values:
        primary, secondary = self._tapers(point)
        power_law_norm = tapered = 0.0
        for index, low, high in self._branches(point):
            at_break = point["break_mass"] ** index
            power_law_norm += shapes.power_law_integral(index, low, high) / at_break
            tapered += primary.power_law_integral(index, low, high) / at_break
        norm, peaks = point["lam_0"] * tapered, []
        shares = point["lam_1"], jnp.maximum(1 - point["lam_0"] - point["lam_1"], 0)
        for share, (mean, width) in zip(shares, _PEAKS, strict=True):
            peak_norm, left = primary.peak_share(point[mean], point[width])
            norm += share * left * power_law_norm
            ln_share = jnp.log(share * power_law_norm / peak_norm)
            peaks.append((point[mean], -0.5 / point[width] ** 2, ln_share))
        names = ("alpha_1", "alpha_2", "lam_0", "mlow_1", "mlow_2", "beta")
        return {name: point[name] for name in names} | {
            "ln_break": jnp.log(point["break_mass"]),
            "peaks": peaks,
            "inverse_width_1": primary.inverse_width,
            "inverse_width_2": secondary.inverse_width,
            "shortcut_above": jnp.maximum(*(t.low + t.width for t in (primary, secondary))),
            "ln_norm": jnp.log(norm),
            "table": self._ln_pairing_table(point["beta"], secondary) - jnp.log(norm),
        }

    def primary_density(self, mass_1: jax.Array, constants: Values) -> jax.Array:
        steepness, factor = self._primary(mass_1, jnp.log(mass_1), constants)
        logit = taper_logit(mass_1, constants["mlow_1"], constants["inverse_width_1"])
        density = jax.nn.sigmoid(logit) * factor * jnp.exp(-steepness - constants["ln_norm"])
        return jnp.where(mass_1 > constants["mlow_1"], density, 0)

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        mass_1, mass_2 = features["mass_1"], features["mass_2"]
        exponent, factor = self.shortcut_terms(features, constants)
        secondary = constants["mlow_2"], constants["inverse_width_2"]
        # The table holds S2(m1), which gives way to S1(m1) S2(m2). Both S2 may underflow, so
        # their ratio is taken with the smaller logit's exponential divided out.
        first, second = taper_logit(mass_1, *secondary), taper_logit(mass_2, *secondary)
        small = shapes.exp(-jnp.abs(first))
        below = jnp.where(first < 0, small, 1) + shapes.exp(jnp.minimum(first, 0) - second)
        logit = taper_logit(mass_1, constants["mlow_1"], constants["inverse_width_1"])
        factor *= (1 + small) / (below * (1 + shapes.exp(-logit)))
        inside = (mass_1 > constants["mlow_1"]) & (mass_2 > constants["mlow_2"])
        return exponent, jnp.where(inside, factor, 0)

    def shortcut_terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        steepness, factor = self._primary(features["mass_1"], features["ln_mass_1"], constants)
        exponent = self._pairing_exponent(features, constants) - steepness
        return exponent, factor / (features["mass_1"] - constants["mlow_2"])

    @staticmethod
    def _primary(mass: Any, ln_mass: Any, constants: Values) -> tuple[jax.Array, jax.Array]:
        """Minus the broken power law's logarithm, and the mixture relative to it."""
        beyond = ln_mass - constants["ln_break"]
        steepness = beyond * jnp.where(beyond < 0, constants["alpha_1"], constants["alpha_2"])
        factor = constants["lam_0"]
        for mean, curvature, ln_share in constants["peaks"]:
            factor = factor + shapes.exp(curvature * (mass - mean) ** 2 + (ln_share + steepness))
        return steepness, factor

    def _untapered_draws(
        self, rng: np.random.Generator, point: Values
    ) -> Callable[[int], np.ndarray]:
        branches = self._branches(point)
        with jax.enable_x64():
            sides = np.array(
                [shapes.power_law_integral(*b) / point["break_mass"] ** b[0] for b in branches]
            )
        edges = point["lam_0"] * np.cumsum(sides) / sides.sum()
        edges = np.append(edges, point["lam_0"] + point["lam_1"])

        def untapered(count: int) -> np.ndarray:
            masses, parts = np.empty(count), np.searchsorted(edges, rng.random(count), "right")
            counts = np.bincount(parts, minlength=4).tolist()
            for part, branch in enumerate(branches):
                masses[parts == part] = shapes.draw_power_law(rng, *branch, counts[part])
            for part, (mean, width) in enumerate(_PEAKS, 2):
                masses[parts == part] = shapes.draw_truncated_normal(
                    rng, point[mean], point[width], point["mlow_1"], self.grid_max, counts[part]
                )
            return masses

        return untapered
