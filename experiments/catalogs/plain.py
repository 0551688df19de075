"""Plain tables in the population's own variables, with gwpopulation's column names."""

from collections.abc import Callable, Sequence

import numpy as np

from experiments.catalogs.file_tables import MASS_NAMES, FileTable
from experiments.catalogs.variables import EFFECTIVE_SPINS, SPINS
from experiments.errors import InputError

PRIOR_NAMES = ("prior", "p_draw", "pdraw", "ln_prior")

_SPELLINGS = {
    "mass_1": MASS_NAMES[1:],
    "mass_ratio": ("q",),
    "redshift": ("z",),
    **{f"a_{n}": (f"a{n}", f"spin{n}_magnitude") for n in (1, 2)},
    **{f"cos_tilt_{n}": (f"cos_tilt{n}", f"costilt{n}", f"cos_theta_{n}") for n in (1, 2)},
}
_LN_WEIGHT_NAMES = ("ln_weight", "ln_weights", "log_weight", "log_weights")
WEIGHT_NAMES = ("weight", "weights", "mixture_weight", *_LN_WEIGHT_NAMES)

#: Masses that can show which frame mass_1 is in, as multiples of it at a mass ratio.
_MASSES: dict[tuple[str, ...], Callable[[np.ndarray], np.ndarray]] = {
    ("mass_1", "mass1", "m1"): np.ones_like,
    ("mass_2", "mass2", "m2"): lambda q: q,
    ("total_mass",): lambda q: 1 + q,
    ("chirp_mass",): lambda q: q**0.6 / (1 + q) ** 0.2,
}
_DETECTOR_ENDINGS = ("_detector", "_det", "_detector_frame", "_detector_frame_msun")
_FRAME_NAMES = {
    stem + ending: multiple
    for stems, multiple in _MASSES.items()
    for stem in stems
    for ending in ("_source", *_DETECTOR_ENDINGS)
}
#: Every column that `plain_columns` can read, but for a model's own.
PLAIN_NAMES = (
    *(name for own, others in _SPELLINGS.items() for name in (own, *others)),
    *EFFECTIVE_SPINS,
    *PRIOR_NAMES,
    *WEIGHT_NAMES,
    *_FRAME_NAMES,
)


def plain_columns(
    sheet: FileTable, columns: Sequence[str], dims: Sequence[str]
) -> dict[str, np.ndarray]:
    """What is needed for the `columns`, with `prior` and any `weight`.

    The prior covers every spin column of the table, so those are read even if no model uses them.
    """
    sheet.preload([*columns, *PLAIN_NAMES])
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
        sheet.numbers(source), sheet.numbers(*MASS_NAMES), equal_nan=True
    ):
        raise _detector_frame(f"mass_1 differs from {source}")
    prior = sheet.numbers(*PRIOR_NAMES)
    arrays = {"prior": np.exp(prior) if sheet.first(PRIOR_NAMES) == "ln_prior" else prior}
    arrays |= {name: sheet.numbers(*names[name]) for name in wanted} | weight_column(sheet)
    for name, array in arrays.items():
        if array.ndim != len(dims) or array.shape != prior.shape:
            raise InputError(
                f"column {name} has shape {array.shape}, but all columns must share one shape "
                f"({', '.join(dims)}); prior has {prior.shape}"
            )
    _check_frame(sheet, arrays)
    return arrays


def _detector_frame(evidence: str) -> InputError:
    return InputError(
        f"{evidence}, so it seems to be in the detector frame. Store the source-frame mass as "
        "mass_1, and the prior as a density in it"
    )


def _check_frame(sheet: FileTable, arrays: dict[str, np.ndarray]) -> None:
    """Refuse a mass_1 that the table's other masses show to be in the detector frame."""
    present = [name for name in _FRAME_NAMES if name in sheet.columns and name not in MASS_NAMES]
    if not present or not {"mass_1", "mass_ratio", "redshift"} <= arrays.keys():
        return
    redshift = arrays["redshift"]
    for name in present:
        if (values := sheet.numbers_or_nan(name)).shape != redshift.shape:
            continue
        with np.errstate(all="ignore"):
            ratio = values / (arrays["mass_1"] * _FRAME_NAMES[name](arrays["mass_ratio"]))
            # This is 1 if mass_1 is in the detector frame, and 1 + z if it is in the source frame.
            ratio *= (1 + redshift) if name.endswith("_source") else 1
        known = np.isfinite(ratio)
        if known.any() and np.mean(np.abs(ratio - 1)[known] < 0.1 * redshift[known]) > 0.9:
            raise _detector_frame(f"mass_1 is the redshifted mass that {name} implies")


def weight_column(sheet: FileTable) -> dict[str, np.ndarray]:
    """The `weight`, if there is one."""
    names = [name for name in WEIGHT_NAMES if name in sheet.columns]
    if len(names) > 1:
        raise InputError(f"columns {' and '.join(names)} both hold weights; keep one")
    if not names:
        return {}
    values = sheet.numbers(*names)
    return {"weight": np.exp(values) if names[0] in _LN_WEIGHT_NAMES else values}
