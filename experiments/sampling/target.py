"""What a sampler is given, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

#: The penalty on ln L per unit of margin, at tempering level 1.
CUT_STIFFNESS = 20.0


class Evaluation(NamedTuple):
    """A target's values at some points.

    `ln_likelihood` ignores the cut. `margin` varies smoothly and is negative where the cut
    passes, which lets a sampler find and follow the edge. `stats` are kept with each sample.
    """

    ln_likelihood: np.ndarray
    margin: np.ndarray
    stats: dict[str, np.ndarray]


class Target(Protocol):
    """A likelihood on the unit cube, where the prior is uniform over the allowed part."""

    @property
    def dimensions(self) -> int:
        """The number of free parameters."""

    def allows(self, unit: np.ndarray) -> np.ndarray:
        """Which of the (point, dimension) rows the prior includes. Must be cheap."""

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        """The likelihood at allowed rows."""


class Checkpointer(Protocol):
    """Where a long run keeps its state, so that another process can continue it."""

    def load(self) -> bytes | None:
        """The last state saved, if any."""

    def save(self, state: bytes) -> None:
        """Replace the state."""


@dataclass(frozen=True)
class Posterior:
    """Weighted samples on the unit cube, the evidence, and the sampler's verdict on them.

    `problems` says why the samples cannot be trusted, and which setting to raise. It is empty once
    they have converged.
    """

    unit: np.ndarray
    ln_weights: np.ndarray
    evaluation: Evaluation
    ln_evidence: float
    ln_evidence_error: float
    likelihood_calls: int
    problems: tuple[str, ...] = ()
    pareto_k: float = np.nan
    repeat_tension: float = np.nan


class Sampler(Protocol):
    """Anything that turns a target into a posterior."""

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample the target. A long run may keep its state in the checkpoint."""


class NoSupportError(RuntimeError):
    """The sampler found too few points that pass the cut with a likelihood above zero."""

    def __init__(self, best_margin: float, calls: int) -> None:
        super().__init__(
            f"too few of {calls} points passed the cut with a likelihood above zero; the smallest "
            f"margin was {best_margin:.3g}"
        )
        self.best_margin = best_margin
        self.calls = calls


def passing(evaluation: Evaluation) -> np.ndarray:
    """Which points pass the cut with a likelihood above zero."""
    return (evaluation.margin < 0) & (evaluation.ln_likelihood > -np.inf)


def tempered(evaluation: Evaluation, level: float) -> np.ndarray:
    """ln L times min(level, 1), less a penalty beyond the cut that grows with the level."""
    margin = evaluation.margin
    with np.errstate(invalid="ignore"):
        penalty = np.where(margin < 0, 0, level * CUT_STIFFNESS * (margin + 1e-12))
    return min(level, 1) * evaluation.ln_likelihood - penalty


def take(evaluation: Evaluation, rows: np.ndarray) -> Evaluation:
    """The evaluation at some of its rows."""
    stats = {name: values[rows] for name, values in evaluation.stats.items()}
    return Evaluation(evaluation.ln_likelihood[rows], evaluation.margin[rows], stats)


def join(evaluations: list[Evaluation]) -> Evaluation:
    """Several evaluations, end to end."""
    return Evaluation(
        np.concatenate([part.ln_likelihood for part in evaluations]),
        np.concatenate([part.margin for part in evaluations]),
        {
            name: np.concatenate([part.stats[name] for part in evaluations])
            for name in evaluations[0].stats
        },
    )


class Fraction(NamedTuple):
    """A share estimated by counting."""

    ln_value: float
    ln_variance: float

    @classmethod
    def of(cls, hits: int, trials: int) -> "Fraction":
        """The estimate from `hits` in `trials`."""
        return cls(float(np.log(hits / trials)), 1 / hits - 1 / trials)

    def evidence_error(self, effective: float, candidates: int) -> float:
        """The error of an ln Z from importance sampling, over a prior that fills this share."""
        return float(np.sqrt(max(1 / effective - 1 / candidates, 0) + self.ln_variance))


def allowed_fraction(target: Target, rng: np.random.Generator) -> Fraction:
    """The share of the unit cube that the prior includes, to 0.3% or from 8e6 draws."""
    allowed = drawn = 0
    while allowed < 2**17 and drawn < 2**23:
        allowed += int(target.allows(rng.random((2**15, target.dimensions))).sum())
        drawn += 2**15
    if not allowed:
        raise NoSupportError(np.inf, 0)
    return Fraction.of(allowed, drawn)


Checkpoint = Checkpointer  # LEAD: remove
