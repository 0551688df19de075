"""Kernels of the mass models."""

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components import power_laws, shapes
from experiments.models.components.base import Number, Samples, Values
from experiments.models.components.masses import PairedMasses, TruncatedMasses
from experiments.models.components.taper import Taper, taper_logit
from experiments.models.components.tapered_power_law import TaperedPowerLaw
from experiments.models.interpolation import interpolated, locate
from experiments.models.kernels.base import Kernel, Terms, kernel_for
from experiments.models.kernels.exponential import exp, expm1

_TABLE_NODES = 1024
# This keeps the table finite at and below the lowest mass, by giving its first cell a width.
_EPSILON = 1e-9
# This stands for an index of zero, at which the mass ratio's normalisation is 0 / 0.
_NEARLY_ZERO = 1e-7


def pairing_index(beta: Number) -> jax.Array:
    """Give beta + 1, moved off zero, for the closed-form normalisation of q^beta."""
    return beta + 1 + jnp.where(beta == -1, _NEARLY_ZERO, 0)


class _MassKernel[Part: PairedMasses](Kernel[Part]):
    def ln_base(self, samples: Samples) -> np.ndarray:
        mass_1 = samples["mass_1"]
        inside = (mass_1 <= self.part.grid_max) & (samples["mass_ratio"] <= 1)
        return np.where(inside, np.log(mass_1), -np.inf)

    def features(self, samples: Samples) -> Values:
        low, high = self.part.span("mass_1")
        mass_1 = np.clip(samples["mass_1"], low, high)
        mass_2 = np.clip(mass_1 * samples["mass_ratio"], low, mass_1)
        return {
            "mass_1": mass_1,
            "mass_2": mass_2,
            "ln_mass_1": np.log(mass_1),
            "ln_mass_2": np.log(mass_2),
            "position": locate(np.log(mass_1), np.log(low), np.log(high), _TABLE_NODES),
        }


@kernel_for(TruncatedMasses)
class TruncatedKernel(_MassKernel[TruncatedMasses]):
    """Uses the closed form p(q | m1) = (beta + 1) q^beta / (1 - (mmin / m1)^(beta + 1))."""

    def constants(self, point: Values) -> Values:
        alpha, beta, mmin, mmax = (point[name] for name in ("alpha", "beta", "mmin", "mmax"))
        return {
            "beta": beta,
            "power": -(alpha + beta + 1),
            "index": pairing_index(beta),
            "ln_mmin": jnp.log(mmin),
            "mmax": mmax,
            "ln_norm": jnp.log(shapes.power_law_integral(-alpha, mmin, mmax)),
        }

    def terms(self, features: Values, constants: Values) -> Terms:
        index = constants["index"]
        ln_mmin = constants["ln_mmin"]
        exponent = constants["power"] * features["ln_mass_1"] - constants["ln_norm"]
        exponent += constants["beta"] * features["ln_mass_2"]
        # The lower edge is tested in logarithms, so that rounding cannot cross the pole there.
        inside = (features["ln_mass_2"] > ln_mmin) & (features["mass_1"] <= constants["mmax"])
        divisor = -expm1(index * (ln_mmin - features["ln_mass_1"]))
        return exponent, index / jnp.where(inside, divisor, jnp.inf)


@kernel_for(
    power_laws.PowerLawPeak,
    power_laws.MultiPeak,
    power_laws.BrokenPowerLaw,
    power_laws.BrokenPowerLawPeak,
    power_laws.BrokenPowerLawTwoPeaks,
    power_laws.SplinePowerLaw,
)
class TaperedPowerLawKernel(_MassKernel[TaperedPowerLaw]):
    """Tabulates the normalisation of the mass ratio over m1, and skips the tapers above them.

    The power law goes into the exponent, and the peaks are a factor relative to it. The table also
    holds the taper at m1, and the perturbation of the spline model, which has no peaks.
    """

    shortcut_feature = "mass_2"

    def constants(self, point: Values) -> Values:
        part = self.part
        primary, secondary = part.tapers(point)
        power_law = part.power_law(point)
        constants: dict[str, Number] = {
            "alphas": power_law.alphas,
            "ln_pivot": jnp.log(power_law.pivot),
        }
        # The exponent is measured from the lowest mass, which keeps the factor near 1.
        ln_low = jnp.log(primary.low)
        offset = _steepness(ln_low, constants)
        of_power_law, of_peaks = part.amplitudes(point)
        masses = np.geomspace(part.grid_min, part.grid_max, _TABLE_NODES)
        table = _ln_pairing_table(masses, point["beta"], secondary)
        constants |= {
            "beta": point["beta"],
            "table": table + offset + part.ln_perturbation(point, masses),
            "amplitude": of_power_law * jnp.exp(power_law.ln(ln_low)),
            "high": power_law.high,
            "peaks": [
                (mean, -0.5 / width**2, shapes.safe_log(amplitude) - offset)
                for amplitude, (_, mean, width) in zip(of_peaks, part.peaks(point), strict=True)
            ],
            "secondary": (secondary.low, secondary.inverse_width),
            "shortcut_above": jnp.maximum(*(t.low + t.width for t in (primary, secondary))),
        }
        if primary is not secondary:
            constants["primary"] = primary.low, primary.inverse_width
        return constants

    def _untapered(self, features: Values, constants: Values) -> Terms:
        """Compute the terms without S(m2), and times m1 less the lowest secondary."""
        mass_1 = features["mass_1"]
        steepness = _steepness(features["ln_mass_1"], constants)
        factor = constants["amplitude"]
        if constants["high"] is not None:
            factor = jnp.where(mass_1 <= constants["high"], factor, 0)
        for mean, curvature, ln_amplitude in constants["peaks"]:
            factor = factor + exp(curvature * (mass_1 - mean) ** 2 + (ln_amplitude + steepness))
        pairing = constants["beta"] * features["ln_mass_2"]
        return interpolated(constants["table"], features["position"]) + pairing - steepness, factor

    def shortcut_terms(self, features: Values, constants: Values) -> Terms:
        exponent, factor = self._untapered(features, constants)
        return exponent, factor / (features["mass_1"] - constants["secondary"][0])

    def terms(self, features: Values, constants: Values) -> Terms:
        exponent, factor = self._untapered(features, constants)
        mass_1 = features["mass_1"]
        secondary = constants["secondary"]
        second = taper_logit(features["mass_2"], *secondary)
        inside = features["mass_2"] > secondary[0]
        divisor = mass_1 - secondary[0]
        if "primary" not in constants:
            divisor *= 1 + exp(-second)
        else:
            # The table holds S2(m1), which gives way to S1(m1) S2(m2). Both S2 may underflow, so
            # their ratio is taken with the smaller logit's exponential divided out.
            first = taper_logit(mass_1, *secondary)
            small = exp(-jnp.abs(first))
            factor *= 1 + small
            divisor *= jnp.where(first < 0, small, 1) + exp(jnp.minimum(first, 0) - second)
            divisor *= 1 + exp(-taper_logit(mass_1, *constants["primary"]))
            inside &= mass_1 > constants["primary"][0]
        # Masking the quotient instead would give a NaN gradient where the divisor is zero.
        return exponent, factor / jnp.where(inside, divisor, jnp.inf)


def _steepness(ln_mass: Number, constants: Values) -> jax.Array:
    """Compute minus the log of the power law, up to a constant."""
    alphas = constants["alphas"]
    if len(alphas) == 1:
        return alphas[0] * ln_mass
    beyond = ln_mass - constants["ln_pivot"]
    return beyond * jnp.where(beyond < 0, *alphas)


def _ln_pairing_table(masses: np.ndarray, beta: jax.Array, taper: Taper) -> jax.Array:
    """Compute ln[(m1 - low) S(m1) / I(m1)]. The first factors remove the pole at `low`."""
    nodes = jnp.maximum(masses, taper.low + _EPSILON)
    edges = jnp.minimum(jnp.append(taper.low, nodes), taper.end)
    # At its foot the taper grows e-fold in (m - low)^2 / width, so only a cell's top counts.
    reach = 5 * (edges[1:] - taper.low) ** 2 * taper.inverse_width
    lows = jnp.maximum(edges[:-1], edges[1:] - reach - _EPSILON)
    cells = shapes.gauss_legendre(
        lambda mass: jnp.exp(beta * jnp.log(mass)) * taper(mass), lows, edges[1:], 3
    )
    flat = shapes.power_law_integral(beta, taper.end, jnp.maximum(nodes, taper.end))
    # The square of the integral underflows in the foot, so a quotient would have no gradient.
    return jnp.log((nodes - taper.low) * taper(nodes)) - jnp.log(jnp.cumsum(cells) + flat)
