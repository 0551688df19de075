"""One set-up of the model, and all those of the paper."""

from dataclasses import dataclass, replace
from itertools import product
from math import isfinite

import numpy as np

from experiments.errors import InputError, require_at_least, require_at_most, setting

#: Each population, and the range of its shape parameter if it has one.
POPULATIONS = {"gaussian": None, "exponential_power": (0.1, 1e4), "skew_normal": (-1e6, 1e6)}
#: The limits of a catalog's size. Two events always lie on a line.
FEWEST_EVENTS = 3
MOST_EVENTS = 10**9

# The largest noise or bias, in widths of the population. It keeps their squares within float32.
_LARGEST = 1e3
# The values of phi in Fig. 2.
_PAPER_BIASES = tuple(5 * 10**power for power in (-1.75, -1.5, -1.25, -1.0, -0.75))


@dataclass(frozen=True)
class Configuration:
    """Events with zero mean and unit variance, measured with Gaussian noise and a bias.

    An event at (theta_1, theta_2) has the bias phi theta_1 theta_2 in both parameters.

    Attributes
    ----------
    catalog_size
        N, the number of events in a catalog.
    sigma_pe, sigma_pe_2
        The noise's standard deviation in each parameter. By default the second is the first.
    rho_pe, rho_true
        The correlation of the noise, and that of the population.
    phi, phi_width
        The mean and the standard deviation of the normal distribution of the events' phi.
    phi_modulus
        Whether each event has the modulus of that draw instead.
    population
        The distribution of each parameter, a key of `POPULATIONS`.
    shape
        Kappa of an exponential power, or alpha of a skew normal.

    Raises
    ------
    InputError
        If a setting is out of its range.
    """

    catalog_size: int = 50
    sigma_pe: float = 0.1
    sigma_pe_2: float | None = None
    rho_pe: float = 0.9
    rho_true: float = 0.0
    phi: float = 0.0
    phi_width: float = 0.0
    phi_modulus: bool = False
    population: str = "gaussian"
    shape: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and not isfinite(value):
                raise InputError(f"{setting(Configuration, name)} must be finite, got {value}")
        require_at_least(Configuration, self, catalog_size=FEWEST_EVENTS, sigma_pe=0, sigma_pe_2=0)
        require_at_least(Configuration, self, phi=-_LARGEST, phi_width=0)
        require_at_most(Configuration, self, catalog_size=MOST_EVENTS)
        require_at_most(Configuration, self, phi=_LARGEST, phi_width=_LARGEST)
        require_at_most(Configuration, self, sigma_pe=_LARGEST, sigma_pe_2=_LARGEST)
        for name in ("rho_pe", "rho_true"):
            if abs(value := getattr(self, name)) >= 1:
                raise InputError(
                    f"{setting(Configuration, name)} must lie strictly between -1 and 1, "
                    f"got {value}"
                )
        self._check_population()

    def _check_population(self) -> None:
        key = setting(Configuration, "population")
        if self.population not in POPULATIONS:
            raise InputError(f"{key} is {self.population!r}; choose from {', '.join(POPULATIONS)}")
        limits = POPULATIONS[self.population]
        if limits is None:
            # Unread, so it stays out of keys, and a sweep over populations composes.
            object.__setattr__(self, "shape", None)
        elif self.shape is None or not limits[0] <= self.shape <= limits[1]:
            raise InputError(
                f"{key}={self.population} needs a {setting(Configuration, 'shape')} from "
                f"{limits[0]:g} to {limits[1]:g}, got {self.shape}"
            )

    @property
    def widths(self) -> np.ndarray:
        """The noise's standard deviation in each parameter."""
        second = self.sigma_pe if self.sigma_pe_2 is None else self.sigma_pe_2
        return np.array([self.sigma_pe, second])

    @property
    def noise_factor(self) -> np.ndarray:
        """The Cholesky factor of the noise's covariance."""
        return self.widths[:, None] * correlation_factor(self.rho_pe)

    @property
    def label(self) -> str:
        """The settings that tell the paper's configurations apart, as text."""
        words = [f"N={self.catalog_size} sigma_pe={self.sigma_pe:g} rho_pe={self.rho_pe:g}"]
        if self.phi_width:
            normal = f"N({self.phi:g},{self.phi_width:g})"
            words.append(f"phi=|{normal}|" if self.phi_modulus else f"phi={normal}")
        elif self.phi:
            words.append(f"phi={self.phi:.4g}")
        if self.shape is not None:
            words.append(f"{self.population}={self.shape:g}")
        return " ".join(words)


def correlation_factor(rho: float) -> np.ndarray:
    """Compute the Cholesky factor of the 2 x 2 correlation matrix with the entry `rho`."""
    return np.array([[1, 0], [rho, np.sqrt(1 - rho**2)]])


def paper_configurations() -> list[Configuration]:
    """List the configurations of the paper's Figs. 1 to 4, in that order.

    The cases without a bias of the later figures are among those of Fig. 1.
    """
    base = Configuration()
    sizes = (50, 100)
    grid = product(sizes, (0.1, 0.5, 0.9), (-0.9, -0.5, 0.0, 0.5, 0.9))
    return [
        *(Configuration(size, sigma, rho_pe=rho) for size, sigma, rho in grid),
        *(Configuration(size, phi=phi) for size, phi in product(sizes, _PAPER_BIASES)),
        replace(base, phi_width=0.5),
        replace(base, phi_width=0.5, phi_modulus=True),
        replace(base, phi_width=0.5, phi=0.5),
        *(replace(base, population="exponential_power", shape=kappa) for kappa in (0.2, 200)),
        *(replace(base, population="skew_normal", shape=alpha) for alpha in (1, 10)),
    ]
