"""The maximum-likelihood correlation of a Gaussian population, and its uncertainty."""

import numpy as np

#: The half-width of a 90% interval.
CREDIBLE_SIGMAS = 1.645


def estimate(covariances: np.ndarray, noise_factor: np.ndarray, size: int) -> np.ndarray:
    """rho, sigma_rho and r from C11, C12 and C22. All are NaN where a variance is not positive.

    The likelihood peaks at S = C - P, with P the noise's covariance. Its inverse Hessian gives
    sigma_rho^2 = (2 / N) tr(G C G C), with G the derivative of rho by S.
    """
    noise = noise_factor @ noise_factor.T
    first, second = covariances[0] - noise[0, 0], covariances[2] - noise[1, 1]
    first = np.where((first > 0) & (second > 0), first, np.nan)
    product = np.sqrt(first * second)
    rho = (covariances[1] - noise[0, 1]) / product
    # In units of the population's widths, 2 G has -rho on its diagonal and 1 beside it.
    c11, c12, c22 = covariances[0] / first, covariances[1] / product, covariances[2] / second
    trace = (c12 - rho * c11) ** 2 + (c12 - rho * c22) ** 2
    trace += 2 * (c22 - rho * c12) * (c11 - rho * c12)
    sigma = np.sqrt(np.maximum(trace, 0) / (2 * size))
    with np.errstate(divide="ignore"):
        return np.array([rho, sigma, np.abs(rho) / (CREDIBLE_SIGMAS * sigma)])


def detected(estimates: np.ndarray, rho_true: float) -> np.ndarray:
    """Where the 90% interval excludes zero on the side of the true correlation."""
    return (estimates[2] > 1) & (estimates[0] * rho_true > 0)
