"""Spin models beside the defaults: independent spins, splines, and the effective spins."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import shapes
from experiments.models.components.base import Component, Parameter, Samples, Values
from experiments.models.components.spline import Spline

_TABLE_NODES, _REACH = 512, 9.0


@dataclass(frozen=True)
class IndependentTilts(Component):
    """p(c1, c2) = (1 - xi)/4 + xi TN(c1; 1, sigma_1, -1, 1) TN(c2; 1, sigma_2, -1, 1)."""

    constraint = "sigma_1 > 0 and sigma_2 > 0"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("cos_tilt_1", "cos_tilt_2")

    @property
    def parameters(self) -> dict[str, Parameter]:
        widths = {
            f"sigma_{n}": Parameter(f"width in cos_tilt_{n} of aligned spins", low=0)
            for n in (1, 2)
        }
        return {
            "xi_spin": Parameter("fraction of binaries with aligned spins", low=0, high=1),
            **widths,
        }

    def allows(self, point: Values) -> Any:
        return (point["sigma_1"] > 0) & (point["sigma_2"] > 0)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {name: (1 - samples[name]) ** 2 for name in self.columns}

    def constants(self, point: Values) -> Values:
        widths, aligned = (point["sigma_1"], point["sigma_2"]), point["xi_spin"]
        for width in widths:
            aligned /= shapes.gaussian_integral(1.0, width, -1, 1)
        curvatures = {name: -0.5 / w**2 for name, w in zip(self.columns, widths, strict=True)}
        return {"isotropic": (1 - point["xi_spin"]) / 4, "aligned": aligned, **curvatures}

    def terms(self, features: Values, constants: Values) -> tuple[float, jax.Array]:
        first, second = (constants[name] * features[name] for name in self.columns)
        return 0.0, constants["isotropic"] + constants["aligned"] * shapes.exp(first + second)

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        aligned, widths = rng.random(size) < point["xi_spin"], (point["sigma_1"], point["sigma_2"])
        return {
            name: np.where(
                aligned,
                shapes.draw_truncated_normal(rng, 1, width, -1, 1, size),
                rng.uniform(-1, 1, size),
            )
            for name, width in zip(self.columns, widths, strict=True)
        }


@dataclass(frozen=True)
class SplineSpins(Component):
    """Both magnitudes from p(a) ~ exp(f(a)), with f a cubic spline. arXiv:2210.12287."""

    nodes: int = 5
    _prefix: ClassVar[str] = "fa"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("a_1", "a_2")

    @property
    def _spline(self) -> Spline:
        return Spline(self._prefix, self.nodes, *self.span(self.columns[0]))

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self._spline.parameters(self.columns[0][:-2])

    def features(self, samples: Samples) -> dict[str, Any]:
        return {n: shapes.places(samples[n], *self.span(n), _TABLE_NODES) for n in self.columns}

    def constants(self, point: Values) -> Values:
        grid = np.linspace(*self.span(self.columns[0]), _TABLE_NODES)
        heights = self._spline(grid, point)
        return {"table": heights - jnp.log(jnp.trapezoid(jnp.exp(heights), grid))}

    def terms(self, features: Values, constants: Values) -> tuple[Any, float]:
        return sum(shapes.interpolated(constants["table"], features[n]) for n in self.columns), 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        edges = np.linspace(*self.span(self.columns[0]), 8 * _TABLE_NODES)
        densities = np.exp(self._spline((edges[1:] + edges[:-1]) / 2, point))
        cumulative = np.append(np.zeros(1), np.cumsum(densities))
        return {
            n: np.interp(rng.random(size) * cumulative[-1], cumulative, edges) for n in self.columns
        }


@dataclass(frozen=True)
class SplineTilts(SplineSpins):
    """The same for the cosines of both tilts."""

    _prefix: ClassVar[str] = "fcos_tilt"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("cos_tilt_1", "cos_tilt_2")


@dataclass(frozen=True)
class GaussianChiEff(Component):
    """p(chi_eff) = TN(chi_eff; mu_chi_eff, sigma_chi_eff, -1, 1). arXiv:2001.06051."""

    constraint = "a width above 0"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("chi_eff",)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            f"{kind}_{name}": parameter
            for name in self.columns
            for kind, parameter in (
                ("mu", Parameter(f"mode of {name}", "1", *self.span(name))),
                ("sigma", Parameter(f"width of {name}", low=0)),
            )
        }

    def _normal(self, point: Values, name: str) -> tuple[Any, Any, float, float]:
        return point[f"mu_{name}"], point[f"sigma_{name}"], *self.span(name)

    def allows(self, point: Values) -> Any:
        return np.all(np.broadcast_arrays(*(point[f"sigma_{n}"] > 0 for n in self.columns)), axis=0)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {name: samples[name] for name in self.columns}

    def constants(self, point: Values) -> Values:
        normal = self._normal(point, self.columns[0])
        return {"mean": normal[0], "width": normal[1], "mass": shapes.gaussian_integral(*normal)}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        offsets = (features[self.columns[0]] - constants["mean"]) / constants["width"]
        return -0.5 * offsets**2, 1 / constants["mass"]

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        name = self.columns[0]
        return {name: shapes.draw_truncated_normal(rng, *self._normal(point, name), size)}


@dataclass(frozen=True)
class GaussianChiP(GaussianChiEff):
    """p(chi_p) = TN(chi_p; mu_chi_p, sigma_chi_p, 0, 1)."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("chi_p",)


@dataclass(frozen=True)
class GaussianChiEffChiP(GaussianChiEff):
    """A normal in both, with the correlation spin_covariance, truncated to their ranges."""

    constraint = "widths above 0 and |spin_covariance| < 1"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("chi_eff", "chi_p")

    @property
    def parameters(self) -> dict[str, Parameter]:
        correlation = Parameter("correlation of chi_eff and chi_p", low=-1, high=1)
        return super().parameters | {"spin_covariance": correlation}

    def allows(self, point: Values) -> Any:
        return super().allows(point) & (np.abs(point["spin_covariance"]) < 1)

    @staticmethod
    def _given(chi_p: Any, point: Values) -> tuple[Any, Any, Any]:
        """chi_p in its own widths, and the mean and width of chi_eff there."""
        offsets, rho = (chi_p - point["mu_chi_p"]) / point["sigma_chi_p"], point["spin_covariance"]
        width = point["sigma_chi_eff"]
        return offsets, point["mu_chi_eff"] + rho * width * offsets, width * (1 - rho**2) ** 0.5

    def constants(self, point: Values) -> Values:
        def marginal(chi_p: jax.Array) -> jax.Array:
            offsets, *normal = self._given(chi_p, point)
            return jnp.exp(-0.5 * offsets**2) * shapes.gaussian_integral(
                normal[0], normal[1], -1, 1
            )

        ends = jnp.clip(
            point["mu_chi_p"] + np.array([-_REACH, _REACH]) * point["sigma_chi_p"], 0, 1
        )
        mass = shapes.gauss_legendre(marginal, ends[0], ends[1], 96)
        return {"mass": mass, **{name: point[name] for name in self.parameters}}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, jax.Array]:
        offsets, mean, width = self._given(features["chi_p"], constants)
        return -0.5 * (offsets**2 + ((features["chi_eff"] - mean) / width) ** 2), 1 / constants[
            "mass"
        ]

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        kept = np.empty((2, 0))
        while kept.shape[1] < size:
            chi_p = shapes.draw_truncated_normal(rng, *self._normal(point, "chi_p"), size)
            chi_eff = rng.normal(*self._given(chi_p, point)[1:])
            kept = np.hstack([kept, np.array([chi_eff, chi_p])[:, np.abs(chi_eff) < 1]])
        return dict(zip(self.columns, kept[:, :size], strict=True))
