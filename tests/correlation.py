"""The correlation model by brute force, sharing no code with the product."""

import numpy as np
from scipy import stats


def noise_covariance(c):
    first, second = c.sigma_pe, c.sigma_pe if c.sigma_pe_2 is None else c.sigma_pe_2
    return np.array([[first**2, c.rho_pe * first * second], [c.rho_pe * first * second, second**2]])


def plain_catalogs(c, rng, count, bias=None):
    """Measured values, shaped (catalog, event, 2), drawn event by event."""
    shape = count, c.catalog_size, 2
    if c.population == "gaussian":
        truths = rng.standard_normal(shape)
    else:
        family = (stats.gennorm if c.population == "exponential_power" else stats.skewnorm)(c.shape)
        truths = (family.rvs(shape, rng) - family.mean()) / family.std()
    if c.rho_true:
        truths = truths @ np.linalg.cholesky([[1, c.rho_true], [c.rho_true, 1]]).T
    measured = truths + rng.standard_normal(shape) @ np.linalg.cholesky(noise_covariance(c)).T
    phi = rng.normal(c.phi, c.phi_width, shape[:2]) if c.phi_width else c.phi
    phi = np.abs(phi) if c.phi_modulus else phi
    if bias:
        measured += np.stack(bias(truths[..., 0], truths[..., 1], phi), axis=-1)
    elif np.any(phi):
        measured += (phi * truths[..., 0] * truths[..., 1])[..., None]
    return measured


def plain_covariances(measured):
    offsets = measured - measured.mean(axis=1, keepdims=True)
    return offsets.transpose(0, 2, 1) @ offsets / measured.shape[1]


def plain_estimates(c, measured):
    """rho, sigma_rho and r, by matrix algebra."""
    sample = plain_covariances(measured)
    population = sample - noise_covariance(c)
    variances = np.diagonal(population, axis1=1, axis2=2)
    variances = np.where(variances > 0, variances, np.nan)
    product = np.sqrt(variances.prod(axis=1))
    rho = population[:, 0, 1] / product
    slopes = np.empty_like(sample)
    slopes[:, [0, 1], [0, 1]] = -rho[:, None] / (2 * variances)
    slopes[:, [0, 1], [1, 0]] = 1 / (2 * product[:, None])
    both = slopes @ sample
    sigma = np.sqrt(2 / c.catalog_size * np.einsum("cij,cji->c", both, both))
    return np.array([rho, sigma, np.abs(rho) / (1.645 * sigma)])


def posterior_of_rho(c, catalog, nodes=(48, 48, 200)):
    """The exact marginal posterior on a grid, for uniform priors on means, widths and rho."""
    sample, noise, size = plain_covariances(catalog[None])[0], noise_covariance(c), len(catalog)
    reach = np.exp(np.array([-6, 7]) * np.sqrt(2 / size))
    spans = [np.sqrt(np.maximum(sample[i, i] * reach - noise[i, i], 0)) for i in range(2)]
    axes = [
        np.linspace(*span, 2 * n + 1)[1::2]
        for span, n in zip([*spans, (-1, 1)], nodes, strict=True)
    ]
    first, second, rho = np.meshgrid(*axes, indexing="ij", sparse=True)
    a, b, d = first**2 + noise[0, 0], rho * first * second + noise[0, 1], second**2 + noise[1, 1]
    determinant = a * d - b**2
    trace = (d * sample[0, 0] - 2 * b * sample[0, 1] + a * sample[1, 1]) / determinant
    ln_density = -(size - 1) / 2 * np.log(determinant) - size / 2 * trace
    weights = np.exp(ln_density - ln_density.max()).sum(axis=(0, 1))
    return axes[2], weights / weights.sum()


def width_of(values, weights):
    return np.sqrt(weights @ (values - weights @ values) ** 2)
