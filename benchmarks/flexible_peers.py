"""The peers of the flexible models: dense design matrices in plain JAX, and pixelpop."""

import io
from contextlib import redirect_stdout

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from scipy.interpolate import BSpline

from experiments.catalogs import in_cosmology
from experiments.catalogs.cosmology import cosmology_named


def _basis(x, size, low, high):
    knots = low + (high - low) / (size - 3) * np.arange(-3, size + 1)
    return BSpline.design_matrix(np.clip(x, low, high - 1e-9), knots, 3).toarray()


def dense_splines(model, events, injections):
    """The design matrices and fixed log weights of a `b_splines` model, from SciPy's basis."""
    masses, spins, tilts, redshifts = model.components
    low, high = masses.grid_min, masses.grid_max

    def of(table):
        m, q, z = (table[name].values for name in ("mass_1", "mass_ratio", "redshift"))
        blocks = [
            _basis(np.log(m), masses.mass_coefficients, np.log(low), np.log(high)),
            _basis(q, masses.ratio_coefficients, low / high, 1),
            sum(_basis(table[f"a_{n}"].values, spins.coefficients, 0, 1) for n in (1, 2)),
            sum(_basis(table[f"cos_tilt_{n}"].values, tilts.coefficients, -1, 1) for n in (1, 2)),
            np.log1p(z)[:, None],
            _basis(np.log1p(z), redshifts.coefficients, 0, np.log1p(redshifts.z_max)),
        ]
        volumes = cosmology_named(redshifts.cosmology).volume_element(z) / (1 + z)
        weights = (
            volumes / table["prior"].values * (table["weight"].values if "weight" in table else 1)
        )
        inside = (m * q >= low) & (m <= high) & (z <= redshifts.z_max)
        return jnp.array(np.hstack(blocks), "f"), jnp.array(
            np.where(inside, np.log(weights), -1e4), "f"
        )

    shape = events.sizes["event"], -1
    design, base = of(events)
    return design.reshape(*shape, design.shape[1]), base.reshape(shape), *of(injections)


def dense_likelihood(coefficients, data, total):
    """ln L and its variance. The normalisation cancels, and is left out."""
    ln_events = data[0] @ coefficients + data[1]
    ln_injections = data[2] @ coefficients + data[3]
    count, samples = ln_events.shape
    sums = logsumexp(ln_events, axis=1)
    found = logsumexp(ln_injections)
    variance = jnp.sum(jnp.exp(logsumexp(2 * ln_events, axis=1) - 2 * sums) - 1 / samples)
    variance += count**2 * (jnp.exp(logsumexp(2 * ln_injections) - 2 * found) - 1 / total)
    return sums.sum() - count * found, variance


def pixelpop_model(events, injections, others):
    """pixelpop's numpyro model of 30 x 30 pixels in ln m1 and z, with its arguments and a start."""
    from pixelpop.models.probabilistic import setup_probabilistic_model
    from pixelpop.utils.data import PixelPopData, clean_par, convert_m1_to_lm1

    def arrays(table, shape):
        table = in_cosmology(table, "Planck15_LAL")
        data = {
            k: jnp.array(v.values).reshape(shape)
            for k, v in table.items()
            if k != "sample_count" and v.dims != ("event",)
        }
        data["prior"] /= data.pop("weight", 1)
        data = clean_par(convert_m1_to_lm1(data), "log_mass_1", np.log(3), np.log(100))
        return clean_par(data, "redshift", 0, 1.9)

    found = arrays(injections, -1) | {
        name: injections.attrs[name] for name in ("total_generated", "analysis_time")
    }
    with jax.enable_x64(), redirect_stdout(io.StringIO()):
        data = PixelPopData(
            "benchmark",
            arrays(events, (events.sizes["event"], -1)),
            found,
            ["log_mass_1", "redshift"],
            others,
            30,
            minima={"log_mass_1": np.log(3), "redshift": 0},
            maxima={"log_mass_1": np.log(100), "redshift": 1.9},
        )
        model, start = setup_probabilistic_model(data)
    return model, (data.posteriors, data.injections), start
