"""Plain tables in the population's own variables, with gwpopulation's column names."""

from collections.abc import Callable, Sequence

import numpy as np

from experiments.catalogs.file_tables import MASS_NAMES, FileTable
from experiments.catalogs.source_parameters import (
    BUILT_IN,
    EFFECTIVE_SPINS,
    INTRINSIC_COLUMNS,
    PRIOR,
    SPINS,
    WEIGHT,
    Column,
    source_parameters,
)
from experiments.errors import InputError

PRIOR_NAMES = (*PRIOR.spellings, "ln_prior")

_LN_WEIGHT_NAMES = ("ln_weight", "ln_weights", "log_weight", "log_weights")
WEIGHT_NAMES = (*WEIGHT.spellings, *_LN_WEIGHT_NAMES)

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
_PLAIN_NAMES = (
    *(spelling for name in INTRINSIC_COLUMNS for spelling in BUILT_IN[name].spellings),
    *PRIOR_NAMES,
    *WEIGHT_NAMES,
    *_FRAME_NAMES,
)


def plain_names(columns: Sequence[Column]) -> list[str]:
    """List every name that `plain_columns` may read for these source parameters."""
    declared = source_parameters(columns).values()
    return [*_PLAIN_NAMES, *(spelling for each in declared for spelling in each.spellings)]


def require_built_in(columns: Sequence[Column], file_kind: str) -> None:
    """Refuse a user's own source parameter for a kind of file whose prior cannot cover it.

    Parameters
    ----------
    columns
        The source parameters that are wanted.
    file_kind
        What the file is, for the message.
    """
    if others := [name for name in source_parameters(columns) if name not in INTRINSIC_COLUMNS]:
        raise InputError(
            f"it is {file_kind}, whose prior on {others[0]} is unknown. Give a plain table that "
            f"has this column, with a prior that is a density in {others[0]} too"
        )


def plain_columns(
    file_table: FileTable, columns: Sequence[Column], dims: Sequence[str]
) -> dict[str, np.ndarray]:
    """Read source parameters from a plain table.

    Parameters
    ----------
    file_table
        The table.
    columns
        The source parameters that are wanted.
    dims
        The names of the table's axes, for messages.

    Returns
    -------
    dict
        What is needed for the `columns`, with `prior` and any `weight`. The prior covers every spin
        column of the table, so those are read even if no model uses them.
    """
    file_table.preload(plain_names(columns))
    names = {name: each.spellings for name, each in source_parameters([*SPINS, *columns]).items()}
    spins = [name for name in SPINS if file_table.first(names[name])]
    derived = EFFECTIVE_SPINS if len(spins) == len(SPINS) else ()
    wanted = dict.fromkeys([*(n for n in source_parameters(columns) if n not in derived), *spins])
    missing = [name for name in wanted if not file_table.first(names[name])]
    if not file_table.first(PRIOR_NAMES):
        missing.append("prior")
    if missing:
        found = ", ".join(list(file_table.columns)[:40]) or "nothing"
        problem = f"missing column {', '.join(missing)} (found: {found})"
        if "mass_ratio" in missing:
            problem += ". The prior must be a density in mass_ratio too"
        raise InputError(problem)
    source = file_table.first(BUILT_IN["mass_1"].aliases)
    if source and not np.array_equal(
        file_table.numbers(source), file_table.numbers(*MASS_NAMES), equal_nan=True
    ):
        raise _detector_frame(f"mass_1 differs from {source}")
    prior = file_table.numbers(*PRIOR_NAMES)
    arrays = {"prior": np.exp(prior) if file_table.first(PRIOR_NAMES) == "ln_prior" else prior}
    arrays |= {name: file_table.numbers(*names[name]) for name in wanted} | weight_column(
        file_table
    )
    for name, array in arrays.items():
        if array.ndim != len(dims) or array.shape != prior.shape:
            raise InputError(
                f"column {name} has shape {array.shape}, but all columns must share one shape "
                f"({', '.join(dims)}); prior has {prior.shape}"
            )
    _check_frame(file_table, arrays)
    return arrays


def _detector_frame(evidence: str) -> InputError:
    return InputError(
        f"{evidence}, so it seems to be in the detector frame. Store the source-frame mass as "
        "mass_1, and the prior as a density in it"
    )


def _check_frame(file_table: FileTable, arrays: dict[str, np.ndarray]) -> None:
    """Refuse a mass_1 that the table's other masses show to be in the detector frame."""
    present = [
        name for name in _FRAME_NAMES if name in file_table.columns and name not in MASS_NAMES
    ]
    if not present or not {"mass_1", "mass_ratio", "redshift"} <= arrays.keys():
        return
    redshift = arrays["redshift"]
    for name in present:
        if (values := file_table.numbers_or_nan(name)).shape != redshift.shape:
            continue
        with np.errstate(all="ignore"):
            ratio = values / (arrays["mass_1"] * _FRAME_NAMES[name](arrays["mass_ratio"]))
            # This is 1 if mass_1 is in the detector frame, and 1 + z if it is in the source frame.
            ratio *= (1 + redshift) if name.endswith("_source") else 1
        known = np.isfinite(ratio)
        if known.any() and np.mean(np.abs(ratio - 1)[known] < 0.1 * redshift[known]) > 0.9:
            raise _detector_frame(f"mass_1 is the redshifted mass that {name} implies")


def weight_column(file_table: FileTable) -> dict[str, np.ndarray]:
    """The `weight`, if there is one."""
    names = [name for name in WEIGHT_NAMES if name in file_table.columns]
    if len(names) > 1:
        raise InputError(f"columns {' and '.join(names)} both hold weights; keep one")
    if not names:
        return {}
    values = file_table.numbers(*names)
    return {"weight": np.exp(values) if names[0] in _LN_WEIGHT_NAMES else values}
