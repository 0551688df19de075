"""The settings under `correlation`."""

from dataclasses import dataclass


@dataclass
class CorrelationConfig:
    """`study=correlation`. Giving any setting of a single case makes that the default `case`."""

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
