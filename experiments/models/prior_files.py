"""bilby's `.prior` files, as the LVK's population analyses write them.

Beside priors on the hyperparameters, these hold lines on quantities that follow from them. Such a
line is accepted if the model does what it says, and is an error otherwise.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Component, Values
from experiments.models.components.combined import Renamed
from experiments.models.components.spin_magnitudes import BetaSpins, beta_shapes
from experiments.models.expressions import Call, evaluate
from experiments.models.model import Model
from experiments.models.priors import Priors

_LARGEST_SPINS = ("amax", "amax_1", "amax_2")
# The LVK's upper limit of 1e5 on the Beta shapes only keeps their arithmetic finite. It removes
# 3e-5 of a prior on the variance that starts at zero. This share would move ln Z by 0.0002.
_NEGLIGIBLE_SHARE = 2e-4


class Line(NamedTuple):
    """One line of a prior file.

    Attributes
    ----------
    place
        The file, the line's number and its name, for messages.
    text
        What stands right of its equals sign.
    value
        That text as a number or a call, if it is either.
    """

    place: str
    text: str
    value: float | Call | None

    def calls(self, name: str) -> bool:
        """Whether the line is a prior of this class."""
        return isinstance(self.value, Call) and self.value.name == name


def read_prior_file(path: Path) -> dict[str, Line]:
    """Read the lines of a file, by the name that each sets.

    Raises
    ------
    InputError
        If a line is not `NAME = PRIOR`, or repeats a name.
    """
    lines: dict[str, Line] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, equals, text = map(str.strip, line.partition("="))
        if not equals or not name.isidentifier() or name in lines:
            raise InputError(f"{path}, line {number}: expected NAME = PRIOR, once for each name")
        value = None
        # What cannot be read is reported with the priors, unless another entry replaces it.
        with suppress(ValueError):
            value = evaluate(text)
        lines[name] = Line(f"{path}, line {number}: {name}", text, value)
    return lines


def priors_with_lines(
    model: Model, entries: Mapping[str, object], lines: Mapping[str, Line], key: str = "priors"
) -> Priors:
    """Parse priors, with the lines of a file in place of the entries of the same names.

    Parameters
    ----------
    model, entries, key
        As for `Priors.parse`.
    lines
        The lines of the file, from `read_prior_file`.

    Raises
    ------
    InputError
        If the model cannot honour a line. The message names the file and the line.
    """
    from_file: dict[str, object] = {}
    for name, line in lines.items():
        if line.calls("Constraint"):
            continue
        if name not in model.parameters and name in _LARGEST_SPINS:
            _check_largest_spin(line)
        elif name not in model.parameters and name == "rate":
            raise InputError(
                f"{line.place} cannot be given a prior. The rate's is always uniform in its "
                "logarithm, without limits, and is integrated out; remove the line"
            )
        elif line.calls("DirichletElement"):
            from_file[name] = [0, 1]
        else:
            from_file[name] = line.value if isinstance(line.value, float) else line.text
    places = {name: lines[name].place for name in from_file}
    priors = Priors.parse(model, {**entries, **from_file}, key, places)
    trial = priors.trial_points()
    for name, line in lines.items():
        if line.calls("Constraint"):
            _check_constraint(model, trial, name, line)
    _check_dirichlet(model, trial, {n: v for n, v in lines.items() if v.calls("DirichletElement")})
    return priors


def _check_largest_spin(line: Line) -> None:
    fixed = Call("DeltaFunction", (1.0,), {}), Call("DeltaFunction", (), {"peak": 1.0})
    if line.value not in (1.0, *fixed):
        raise InputError(f"{line.place} is {line.text}, but this model's spins always reach 1")


def _arguments(line: Line, *names: str) -> list[float]:
    assert isinstance(line.value, Call)
    given = dict(zip(names, line.value.arguments, strict=False)) | line.value.named
    numbers = [value for name in names if isinstance(value := given.get(name), float)]
    if not len(numbers) == len(line.value.arguments) + len(line.value.named) == len(names):
        raise InputError(f"{line.place} needs a {' and a '.join(names)}, and no other numbers")
    return numbers


def _check_constraint(model: Model, trial: Values, name: str, line: Line) -> None:
    """The line must keep the same part of the priors as the model does."""
    low, high = _arguments(line, "minimum", "maximum")
    shapes = [
        values
        for part in model.components
        if (values := _beta_shapes(part, trial).get(name)) is not None
    ]
    if not shapes and name not in trial:
        raise InputError(f"{line.place} is no quantity of this model, so it cannot be constrained")
    allowed = model.allows(trial)
    for values in shapes or [trial[name]]:
        kept = (values > low) & (values < high)
        if (removed := np.mean(~kept[allowed])) > _NEGLIGIBLE_SHARE:
            raise InputError(
                f"{line.place} would remove {removed:.2%} of the prior, but only the model's own "
                "constraints can be applied; narrow the priors instead"
            )
        if shapes and (kept & (values > 0) & (values <= 1)).any():
            raise InputError(
                f"{line.place} allows Beta shapes below 1, whose density is infinite at a spin of "
                "0 or 1. This model has none of those; set minimum=1"
            )


def _beta_shapes(part: Component, points: Values) -> dict[str, np.ndarray]:
    """The shapes of a Beta distribution of spins, under each name that gwpopulation gives them."""
    if isinstance(part, Renamed):
        return _beta_shapes(part.part, part.inner(points))
    if not isinstance(part, BetaSpins):
        return {}
    with np.errstate(divide="ignore", invalid="ignore"):
        alpha, beta = beta_shapes(points)
    shapes: dict[str, np.ndarray] = {}
    for suffix in ("", *(column.removeprefix("a") for column in part.columns)):
        shapes |= {f"alpha_chi{suffix}": alpha, f"beta_chi{suffix}": beta}
    return shapes


def _check_dirichlet(model: Model, trial: Values, lines: Mapping[str, Line]) -> None:
    """bilby's Dirichlet prior is uniform over shares that add up to at most 1.

    Uniform priors give the same, if the model itself keeps only such shares.
    """
    for line in lines.values():
        _, count = _arguments(line, "order", "n_dimensions")
        total = np.sum([trial[name] for name in lines], axis=0)
        if count != len(lines) + 1 or (total[model.allows(trial)] > 1).any():
            raise InputError(
                f"{line.place} is part of a Dirichlet prior, which must cover all but the last of "
                "the shares that the model adds up to 1"
            )
