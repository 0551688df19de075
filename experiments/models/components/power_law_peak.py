"""The default mass model of GWTC-3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Parameter, Values
from experiments.models.components.pairing import PairedMasses
from experiments.models.components.taper import FARTHEST_PEAK, taper_logit


@dataclass(frozen=True)
class PowerLawPeak(PairedMasses):
    """Power Law + Peak, with one taper S from mmin to mmin + delta_m for both masses.

    p(m1) ~ S(m1) [(1 - lam) PL(m1; -alpha, mmin, mmax) + lam TN(m1; mpp, sigpp, mmin, grid_max)]

    Talbot & Thrane 2018, arXiv:1801.02699.
    """

    constraint = f"mmin < mmax, sigpp > 0 and mpp + {FARTHEST_PEAK} sigpp > mmin"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self._common("alpha", "beta", "mpp", "sigpp", "lam", "mmin", "mmax", "delta_m")

    def allows(self, point: Values) -> Any:
        peak_reaches = point["mpp"] + FARTHEST_PEAK * point["sigpp"] > point["mmin"]
        return (point["mmin"] < point["mmax"]) & (point["sigpp"] > 0) & peak_reaches

    def constants(self, point: Values) -> Values:
        alpha, lam, mmin, mmax = point["alpha"], point["lam"], point["mmin"], point["mmax"]
        taper = self._tapers(point)[0]
        power_law_norm = shapes.power_law_integral(-alpha, mmin, mmax)
        peak_norm, peak_share = taper.peak_share(point["mpp"], point["sigpp"])
        ln_norm = jnp.log(
            (1 - lam) * taper.power_law_integral(-alpha, mmin, mmax)
            + lam * peak_share * power_law_norm
        )
        return {
            "alpha": alpha,
            "beta": point["beta"],
            "mmin": mmin,
            "mmax": mmax,
            "mpp": point["mpp"],
            "shortcut_above": mmin + point["delta_m"],
            "inverse_width": taper.inverse_width,
            "peak_curvature": -0.5 / point["sigpp"] ** 2,
            "power_law_share": 1 - lam,
            "ln_peak_share": jnp.log(lam * power_law_norm / peak_norm),
            "ln_norm": ln_norm,
            "table": self._ln_pairing_table(point["beta"], taper) - ln_norm,
        }

    def primary_density(self, mass_1: jax.Array, constants: Values) -> jax.Array:
        steepness, factor = self._primary(mass_1, jnp.log(mass_1), constants)
        taper = jax.nn.sigmoid(taper_logit(mass_1, constants["mmin"], constants["inverse_width"]))
        density = taper * factor * jnp.exp(-steepness - constants["ln_norm"])
        return jnp.where(mass_1 > constants["mmin"], density, 0)

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        mass_2, mmin = features["mass_2"], constants["mmin"]
        exponent, primary = self._untapered(features, constants)
        logit = taper_logit(mass_2, mmin, constants["inverse_width"])
        factor = primary / ((1 + shapes.exp(-logit)) * (features["mass_1"] - mmin))
        return exponent, jnp.where(mass_2 > mmin, factor, 0)

    def shortcut_terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        exponent, primary = self._untapered(features, constants)
        return exponent, primary / (features["mass_1"] - constants["mmin"])

    def _untapered(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        """The terms without S(m2), and times m1 - mmin."""
        steepness, factor = self._primary(features["mass_1"], features["ln_mass_1"], constants)
        return self._pairing_exponent(features, constants) - steepness, factor

    @staticmethod
    def _primary(mass: Any, ln_mass: Any, constants: Values) -> tuple[jax.Array, jax.Array]:
        """Minus the power law's logarithm, and the mixture relative to the power law."""
        steepness = constants["alpha"] * ln_mass
        peak = shapes.exp(
            constants["peak_curvature"] * (mass - constants["mpp"]) ** 2
            + (constants["ln_peak_share"] + steepness)
        )
        return steepness, peak + jnp.where(
            mass <= constants["mmax"], constants["power_law_share"], 0
        )

    def _untapered_draws(
        self, rng: np.random.Generator, point: Values
    ) -> Callable[[int], np.ndarray]:
        def untapered(count: int) -> np.ndarray:
            masses, in_peak = np.empty(count), rng.random(count) < point["lam"]
            masses[in_peak] = shapes.draw_truncated_normal(
                rng, point["mpp"], point["sigpp"], point["mmin"], self.grid_max, in_peak.sum()
            )
            masses[~in_peak] = shapes.draw_power_law(
                rng, -point["alpha"], point["mmin"], point["mmax"], count - in_peak.sum()
            )
            return masses

        return untapered
