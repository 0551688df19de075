"""The maximum-likelihood correlation of a Gaussian population, and its uncertainty."""

import numpy as np

from experiments.shares import CREDIBLE_SIGMAS

#: The rows of what `estimate` returns, with their long names.
ESTIMATES = {
    "rho": "maximum-likelihood population correlation; NaN where a variance is not positive",
    "sigma_rho": "standard deviation of rho, from the likelihood's curvature",
    "r": "|rho| over the half-width of its 90% interval",
}


def estimate(covariances: np.ndarray, noise_factor: np.ndarray, size: int) -> np.ndarray:
    """Estimate the population's correlation from each catalog's sample covariance C.

    The likelihood peaks at the population covariance S = C - P, with P that of the noise. Its
    inverse Hessian gives sigma_rho^2 = (2 / N) tr(G C G C), with G the derivative of rho by S.

    Parameters
    ----------
    covariances
        C11, C12 and C22 with divisor N, along the first axis.
    noise_factor
        The Cholesky factor of P.
    size
        N, the number of events in a catalog.

    Returns
    -------
    numpy.ndarray
        rho, sigma_rho and r along the first axis. All are NaN where S11 or S22 is not positive.
    """
    noise = noise_factor @ noise_factor.T
    s11 = covariances[0] - noise[0, 0]
    s22 = covariances[2] - noise[1, 1]
    s11 = np.where((s11 > 0) & (s22 > 0), s11, np.nan)
    width_product = np.sqrt(s11 * s22)
    rho = (covariances[1] - noise[0, 1]) / width_product
    # In units of the population's widths, 2 G has -rho on its diagonal and 1 beside it.
    c11 = covariances[0] / s11
    c12 = covariances[1] / width_product
    c22 = covariances[2] / s22
    trace = (c12 - rho * c11) ** 2 + (c12 - rho * c22) ** 2
    trace += 2 * (c22 - rho * c12) * (c11 - rho * c12)
    sigma = np.sqrt(np.maximum(trace, 0) / (2 * size))
    with np.errstate(divide="ignore"):
        return np.array([rho, sigma, np.abs(rho) / (CREDIBLE_SIGMAS * sigma)])


def detected(estimates: np.ndarray, rho_true: float) -> np.ndarray:
    """Mark the results of `estimate` whose 90% interval excludes zero, on the side of the truth."""
    rho, _, r = estimates
    return (r > 1) & (rho * rho_true > 0)
