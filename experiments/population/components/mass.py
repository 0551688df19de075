"""Mass distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from experiments.errors import InputError
from experiments.population.components import shapes
from experiments.population.components.base import Component, Parameter, Samples, Values

_TABLE_NODES = 1024
_TAPER_ORDER = 64
_NARROWEST_TAPER = 1e-12
_PEAK_REACH = 9.0
# Keeps the table finite at and below mmin, by giving its first cell a width.
_HAIR = 1e-9


@dataclass(frozen=True)
class PowerLawPeak(Component):
    """The GWTC-3 Power Law + Peak model, over `mass_1` and `mass_ratio`.

    p(m1) ~ S(m1) [(1 - lam) PL(m1; -alpha, mmin, mmax) + lam TN(m1; mpp, sigpp, mmin, grid_max)]
    p(q | m1) = m1 m2^beta S(m2) / I(m1), with I(m1) the integral of m^beta S(m) up to m1.

    S rises from 0 at mmin to 1 at mmin + delta_m. Talbot & Thrane 2018, arXiv:1801.02699.
    """

    constraint = "mmin < mmax, sigpp > 0 and mpp + 25 sigpp > mmin"
    shortcut_feature = "mass_2"

    grid_min: float = 2.0
    grid_max: float = 100.0

    def __post_init__(self) -> None:
        if not 0 < self.grid_min < self.grid_max < np.inf:
            raise InputError(
                f"the mass grid needs 0 < grid_min < grid_max, got {self.grid_min} and "
                f"{self.grid_max}"
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return ("mass_1", "mass_ratio")

    @property
    def parameters(self) -> dict[str, Parameter]:
        grid = (self.grid_min, self.grid_max)
        return {
            "alpha": Parameter("negative power-law index of the primary mass"),
            "beta": Parameter("power-law index of the mass ratio"),
            "mpp": Parameter("mean of the mass peak", "solMass", *grid),
            "sigpp": Parameter("width of the mass peak", "solMass", low=0),
            "lam": Parameter("fraction in the mass peak", low=0, high=1),
            "mmin": Parameter("minimum mass", "solMass", *grid),
            "mmax": Parameter("maximum mass of the power law", "solMass", *grid),
            "delta_m": Parameter("width of the low-mass taper", "solMass", low=0),
        }

    def allows(self, point: Values) -> Any:
        # Further below mmin, the peak's normalisation would underflow.
        peak_reaches = point["mpp"] + 25 * point["sigpp"] > point["mmin"]
        return (point["mmin"] < point["mmax"]) & (point["sigpp"] > 0) & peak_reaches

    def ln_base(self, samples: Samples) -> np.ndarray:
        mass_1 = samples["mass_1"]
        inside = (mass_1 <= self.grid_max) & (samples["mass_ratio"] <= 1)
        return np.where(inside, np.log(mass_1), -np.inf)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        mass_1 = np.clip(samples["mass_1"], self.grid_min, self.grid_max)
        mass_2 = np.clip(mass_1 * samples["mass_ratio"], self.grid_min, mass_1)
        position = np.log(mass_1 / self.grid_min) / np.log(self.grid_max / self.grid_min)
        position *= _TABLE_NODES - 1
        node = np.minimum(position.astype(np.int32), _TABLE_NODES - 2)
        return {
            "mass_1": mass_1,
            "mass_2": mass_2,
            "ln_mass_1": np.log(mass_1),
            "ln_mass_2": np.log(mass_2),
            "node": node,
            "past_node": position - node,
        }

    def constants(self, point: Values) -> Values:
        alpha, lam, mmin, mmax = point["alpha"], point["lam"], point["mmin"], point["mmax"]
        mean, width = point["mpp"], point["sigpp"]
        inverse_width = 1 / jnp.maximum(point["delta_m"], _NARROWEST_TAPER)
        taper_end = jnp.minimum(mmin + point["delta_m"], self.grid_max)

        def taper(mass: jax.Array) -> jax.Array:
            return jax.nn.sigmoid(shapes.taper_logit(mass, mmin, inverse_width))

        power_law_norm = shapes.power_law_integral(-alpha, mmin, mmax)
        knee = jnp.minimum(taper_end, mmax)
        tapered_power_law = shapes.power_law_integral(-alpha, knee, mmax) + shapes.gauss_legendre(
            lambda mass: mass**-alpha * taper(mass), mmin, knee, _TAPER_ORDER
        )
        peak_norm = shapes.gaussian_integral(mean, width, mmin, self.grid_max)
        # The quadrature follows the peak, which may be far narrower than the taper.
        tapered_peak = shapes.gauss_legendre(
            lambda mass: jnp.exp(-0.5 * ((mass - mean) / width) ** 2) * taper(mass),
            jnp.clip(mean - _PEAK_REACH * width, mmin, taper_end),
            jnp.minimum(jnp.maximum(mean, mmin) + _PEAK_REACH * width, taper_end),
            _TAPER_ORDER,
        ) + shapes.gaussian_integral(mean, width, taper_end, self.grid_max)
        norm = (1 - lam) * tapered_power_law / power_law_norm + lam * tapered_peak / peak_norm
        return {
            "alpha": alpha,
            "beta": point["beta"],
            "mmin": mmin,
            "mmax": mmax,
            "mpp": mean,
            "shortcut_above": mmin + point["delta_m"],
            "inverse_width": inverse_width,
            "peak_curvature": -0.5 / width**2,
            "power_law_share": 1 - lam,
            "ln_peak_share": jnp.log(lam * power_law_norm / peak_norm),
            "table": self._ln_pairing_table(point, taper, taper_end)
            - jnp.log(norm * power_law_norm),
        }

    def _ln_pairing_table(
        self, point: Values, taper: Callable[[jax.Array], jax.Array], taper_end: jax.Array
    ) -> jax.Array:
        """ln[(m1 - mmin) S(m1) / I(m1)] on the grid; the first factor removes the pole at mmin."""
        beta, mmin = point["beta"], point["mmin"]
        nodes = jnp.maximum(np.geomspace(self.grid_min, self.grid_max, _TABLE_NODES), mmin + _HAIR)
        edges = jnp.minimum(jnp.append(mmin, nodes), taper_end)
        # At its foot the taper grows e-fold in (m - mmin)^2 / delta_m: only a cell's top counts.
        reach = 5 * (edges[1:] - mmin) ** 2 / jnp.maximum(point["delta_m"], _NARROWEST_TAPER)
        lows = jnp.maximum(edges[:-1], edges[1:] - reach - _HAIR)
        cells = shapes.gauss_legendre(
            lambda mass: jnp.exp(beta * jnp.log(mass)) * taper(mass), lows, edges[1:], 3
        )
        flat = shapes.power_law_integral(beta, taper_end, jnp.maximum(nodes, taper_end))
        return jnp.log((nodes - mmin) * taper(nodes) / (jnp.cumsum(cells) + flat))

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        mass_2, mmin = features["mass_2"], constants["mmin"]
        exponent, primary = self._untapered(features, constants)
        logit = shapes.taper_logit(mass_2, mmin, constants["inverse_width"])
        factor = primary / ((1 + shapes.exp(-logit)) * (features["mass_1"] - mmin))
        return exponent, jnp.where(mass_2 > mmin, factor, 0)

    def shortcut_terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        exponent, primary = self._untapered(features, constants)
        return exponent, primary / (features["mass_1"] - constants["mmin"])

    def _untapered(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        """The terms without S(m2), and times m1 - mmin."""
        mass_1 = features["mass_1"]
        below, above = (
            constants["table"].at[node].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for node in (features["node"], features["node"] + 1)
        )
        steepness = constants["alpha"] * features["ln_mass_1"]
        exponent = below + features["past_node"] * (above - below)
        exponent += constants["beta"] * features["ln_mass_2"] - steepness
        # The peak is relative to the power law, which the exponent already holds.
        peak = shapes.exp(
            constants["peak_curvature"] * (mass_1 - constants["mpp"]) ** 2
            + (constants["ln_peak_share"] + steepness)
        )
        power_law = jnp.where(mass_1 <= constants["mmax"], constants["power_law_share"], 0)
        return exponent, peak + power_law

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        mmin = point["mmin"]
        inverse_width = 1 / max(point["delta_m"], _NARROWEST_TAPER)

        def taper(mass: np.ndarray) -> np.ndarray:
            return expit(shapes.taper_logit(mass, mmin, inverse_width))

        top = self.grid_max if point["lam"] else point["mmax"]
        if taper(np.array(min(top, max(point["mmax"], point["mpp"])))) < 1e-3:
            raise InputError(f"the taper leaves almost no masses to draw at {dict(point)}")
        mass_1, mass_2 = np.empty(size), np.empty(size)
        pending = np.arange(size)
        while count := pending.size:
            in_peak = rng.random(count) < point["lam"]
            peak, power_law = pending[in_peak], pending[~in_peak]
            mass_1[peak] = shapes.draw_truncated_normal(
                rng, point["mpp"], point["sigpp"], mmin, self.grid_max, peak.size
            )
            mass_1[power_law] = shapes.draw_power_law(
                rng, -point["alpha"], mmin, point["mmax"], power_law.size
            )
            pending = pending[rng.random(count) >= taper(mass_1[pending])]
        pending, highest_taper = np.arange(size), taper(mass_1)
        while count := pending.size:
            mass_2[pending] = shapes.draw_power_law(
                rng, point["beta"], mmin, mass_1[pending], count
            )
            pending = pending[rng.random(count) * highest_taper[pending] >= taper(mass_2[pending])]
        return {"mass_1": mass_1, "mass_ratio": np.minimum(mass_2 / mass_1, 1)}
