"""Plain tables in the population's own variables, with gwpopulation's column names."""

from collections.abc import Sequence

import numpy as np

from experiments.catalogs.sheets import Sheet
from experiments.catalogs.variables import EFFECTIVE_SPINS, SPINS
from experiments.errors import InputError

PRIOR_NAMES = ("prior", "p_draw", "pdraw", "ln_prior")

_SPELLINGS = {
    "mass_1": ("mass_1_source", "mass1_source", "m1_source"),
    "mass_ratio": ("q",),
    "redshift": ("z",),
    **{f"a_{n}": (f"a{n}", f"spin{n}_magnitude") for n in (1, 2)},
    **{f"cos_tilt_{n}": (f"cos_tilt{n}", f"costilt{n}", f"cos_theta_{n}") for n in (1, 2)},
}
_WEIGHT_NAMES = ("weight", "weights", "mixture_weight")


def plain_columns(
    sheet: Sheet, columns: Sequence[str], dims: Sequence[str]
) -> dict[str, np.ndarray]:
    """What is needed for the `columns`, with `prior` and any `weight`.

    The prior covers every spin column of the table, so those are read even if no model uses them.
    """
    names = {name: (name, *_SPELLINGS.get(name, ())) for name in (*columns, *SPINS)}
    spins = [name for name in SPINS if sheet.first(names[name])]
    derived = EFFECTIVE_SPINS if len(spins) == len(SPINS) else ()
    wanted = dict.fromkeys([*(name for name in columns if name not in derived), *spins])
    missing = [name for name in wanted if not sheet.first(names[name])]
    if missing := missing + ["prior"] * (not sheet.first(PRIOR_NAMES)):
        advice = ". The prior must be a density in mass_ratio too" * ("mass_ratio" in missing)
        found = ", ".join(list(sheet.columns)[:40]) or "nothing"
        raise InputError(f"missing column {', '.join(missing)} (found: {found}){advice}")
    source = sheet.first(_SPELLINGS["mass_1"])
    if source and not np.array_equal(
        sheet.numbers(source), sheet.numbers(*names.get("mass_1", [source]))
    ):
        raise InputError(
            f"mass_1 differs from {source}, so it seems to be in the detector frame. Store "
            "the source-frame mass as mass_1, and the prior as a density in it"
        )
    prior = sheet.numbers(*PRIOR_NAMES)
    arrays = {"prior": np.exp(prior) if sheet.first(PRIOR_NAMES) == "ln_prior" else prior}
    arrays |= {name: sheet.numbers(*names[name]) for name in wanted} | weight_column(sheet)
    for name, array in arrays.items():
        if array.ndim != len(dims) or array.shape != prior.shape:
            raise InputError(
                f"column {name} has shape {array.shape}, but all columns must share one shape "
                f"({', '.join(dims)}); prior has {prior.shape}"
            )
    return arrays


def weight_column(sheet: Sheet) -> dict[str, np.ndarray]:
    """The `weight`, if there is one."""
    names = [name for name in _WEIGHT_NAMES if name in sheet.columns]
    if len(names) > 1:
        raise InputError(f"columns {' and '.join(names)} both hold weights; keep one")
    return {"weight": sheet.numbers(*names)} if names else {}
