"""The settings under `correlation`."""

from dataclasses import dataclass


@dataclass
class CorrelationConfig:
    """The settings of `study=correlation`.

    Those from `catalog_size` to `shape` are the fields of `Configuration`, which has their meanings
    and defaults. Here None means that one is not given.

    Attributes
    ----------
    case
        "paper" for all of the paper's configurations, or "single". By default it is "single" once
        a `bias` or a field of `Configuration` is given.
    catalogs
        The number of mock catalogs for each configuration.
    bias
        `FILE.py:FUNCTION`, in place of the built-in bias.
    power
        The chance of a detection that `required_catalog_size` reaches.
    """

    case: str | None = None
    catalogs: int = 200_000
    catalog_size: int | None = None
    sigma_pe: float | None = None
    sigma_pe_2: float | None = None
    rho_pe: float | None = None
    rho_true: float | None = None
    phi: float | None = None
    phi_width: float | None = None
    phi_modulus: bool | None = None
    population: str | None = None
    shape: float | None = None
    bias: str | None = None
    power: float = 0.9
