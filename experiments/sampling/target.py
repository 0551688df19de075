"""What a sampler is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from experiments.sampling.checkpoints import Checkpointer, storable

#: The penalty on ln L per unit of margin, at an inverse temperature of 1. A point 5% of a unit
#: beyond the cut then loses 1 in ln L. The value only steers the search: results use the hard cut.
CUT_STIFFNESS = 20.0

# Counting this many allowed points gives the prior's volume to 0.3%, well below the error of ln Z.
_ALLOWED_POINTS = 2**17
_MOST_TRIAL_POINTS = 2**23
_TRIAL_POINTS_PER_BATCH = 2**15


@storable
class Evaluation(NamedTuple):
    """A target's values at some points. Every array has one row for each point.

    Attributes
    ----------
    ln_likelihood
        ln L, without regard to the cut. It may be -inf, but not NaN or +inf.
    margin
        Negative where the point passes the cut; elsewhere the likelihood counts as zero. It should
        vary smoothly, so that a sampler can find and follow the edge. Without a cut, give -1.
    stats
        Any other values that should be kept with each sample, by name.
    """

    ln_likelihood: np.ndarray
    margin: np.ndarray
    stats: dict[str, np.ndarray]


class Target(Protocol):
    """A likelihood on the unit cube, with a prior that is uniform over the allowed part of it."""

    @property
    def dimensions(self) -> int:
        """The number of free parameters."""

    def allows(self, unit: np.ndarray) -> np.ndarray:
        """Tell which points the prior includes. This is called very often, and must be cheap.

        Parameters
        ----------
        unit
            Points of the unit cube, shaped (point, dimension).

        Returns
        -------
        numpy.ndarray
            A boolean for each point. The prior is normalised over the region where it is true.
        """

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        """Compute the likelihood.

        Parameters
        ----------
        unit
            Allowed points of the unit cube, shaped (point, dimension).

        Returns
        -------
        Evaluation
            The values at each point.
        """


@storable
class ChainChecks(NamedTuple):
    """What is known of samples that come from Markov chains.

    Attributes
    ----------
    chains
        The number of chains. The samples are the first of each chain, then the second, and so on.
    effective_samples
        The least bulk effective sample size of any parameter.
    r_hat
        The largest nested R-hat of the values that are reported.
    divergences
        The trajectories whose integration broke down, after warm-up.
    """

    chains: int
    effective_samples: float
    r_hat: float
    divergences: int


@storable
@dataclass(frozen=True)
class Posterior:
    """Weighted samples on the unit cube, the evidence, and whether they can be trusted.

    Attributes
    ----------
    unit
        The samples, shaped (sample, dimension).
    ln_weights
        The log weight of each sample, up to a constant. It is -inf for those that fail the cut.
    evaluation
        The target's values at the samples.
    ln_evidence, ln_evidence_error
        ln Z, the log of the likelihood's average over the prior, and its standard error. Both are
        NaN for a sampler that gives no evidence.
    likelihood_calls
        The number of points at which the target was evaluated.
    problems
        Why the samples cannot be trusted, and which setting to raise. It is empty once they have
        converged.
    pareto_k
        The shape of the tail of the importance weights; NaN for a sampler that has none.
    repeat_tension
        The largest difference between independent repeats, in standard errors; NaN without them.
    chain_checks
        For Markov chains, their number and their diagnostics.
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
    chain_checks: ChainChecks | None = None

    def with_advice(self, setting: str) -> "Posterior":
        """Add the advice to raise the named setting to the problems, if there are any."""
        if not self.problems:
            return self
        return replace(self, problems=(*self.problems, f"raise {setting}"))


class Sampler(Protocol):
    """Anything that turns a target into a posterior."""

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample a target.

        Parameters
        ----------
        target
            The likelihood and the prior.
        rng
            The source of all random numbers.
        checkpoint
            Where to save the state from time to time, and where to resume from. It must belong to
            this target alone.

        Returns
        -------
        Posterior
            The samples. If they have not converged, its `problems` say why.

        Raises
        ------
        NoSupportError
            If too few points with a likelihood above zero pass the cut.
        """


class NoSupportError(RuntimeError):
    """The sampler found too few points that pass the cut with a likelihood above zero.

    Attributes
    ----------
    best_margin
        The smallest margin that was seen; inf if no point had a likelihood above zero.
    calls
        The number of points that were evaluated.
    """

    def __init__(self, best_margin: float, calls: int) -> None:
        super().__init__(
            f"too few of {calls} points passed the cut with a likelihood above zero; the smallest "
            f"margin was {best_margin:.3g}"
        )
        self.best_margin = best_margin
        self.calls = calls


def require_numbers(evaluation: Evaluation) -> None:
    """Raise a `FloatingPointError` if any ln L is NaN or +inf, or any margin NaN."""
    if np.isnan(evaluation.margin).any() or not (evaluation.ln_likelihood < np.inf).all():
        raise FloatingPointError("the likelihood or its cut is NaN or +inf inside the prior")


def passing(evaluation: Evaluation) -> np.ndarray:
    """Tell which points pass the cut with a likelihood above zero."""
    return (evaluation.margin < 0) & (evaluation.ln_likelihood > -np.inf)


def tempered(evaluation: Evaluation, inverse_temperature: float) -> np.ndarray:
    """Compute ln L of a distribution on the way from the prior to the posterior.

    Parameters
    ----------
    evaluation
        The target's values.
    inverse_temperature
        b, which is 0 for the prior. Up to 1 it turns on the likelihood. Beyond 1 it only hardens
        the cut, and at infinity the distribution is the posterior.

    Returns
    -------
    numpy.ndarray
        min(b, 1) ln L - b CUT_STIFFNESS max(margin, 0), for each point.
    """
    margin = evaluation.margin
    with np.errstate(invalid="ignore"):
        penalty = np.where(margin < 0, 0, inverse_temperature * CUT_STIFFNESS * (margin + 1e-12))
    return min(inverse_temperature, 1) * evaluation.ln_likelihood - penalty


def take(evaluation: Evaluation, rows: np.ndarray) -> Evaluation:
    """Select some rows of an evaluation."""
    stats = {name: values[rows] for name, values in evaluation.stats.items()}
    return Evaluation(evaluation.ln_likelihood[rows], evaluation.margin[rows], stats)


def join(evaluations: Sequence[Evaluation]) -> Evaluation:
    """Concatenate evaluations. The result keeps the stats that the first one has."""
    return Evaluation(
        np.concatenate([part.ln_likelihood for part in evaluations]),
        np.concatenate([part.margin for part in evaluations]),
        {
            name: np.concatenate([part.stats[name] for part in evaluations])
            for name in evaluations[0].stats
        },
    )


@storable
class Fraction(NamedTuple):
    """A fraction of a volume, estimated by counting random points.

    Attributes
    ----------
    ln_value
        The log of the fraction.
    ln_variance
        The variance of `ln_value`.
    """

    ln_value: float
    ln_variance: float

    @classmethod
    def of(cls, hits: int, trials: int) -> "Fraction":
        """Estimate the fraction from `hits` in `trials`, with the binomial variance."""
        return cls(float(np.log(hits / trials)), 1 / hits - 1 / trials)

    def evidence_error(self, effective: float, candidates: int) -> float:
        """Compute the standard error of ln Z, for a prior that fills this fraction of the cube.

        The mean of n importance weights has the relative variance 1 / n_eff - 1 / n.

        Parameters
        ----------
        effective
            n_eff, the effective sample size of the weights.
        candidates
            n, the number of draws, among them those that were never evaluated.
        """
        return float(np.sqrt(max(1 / effective - 1 / candidates, 0) + self.ln_variance))


def allowed_fraction(target: Target, rng: np.random.Generator) -> Fraction:
    """Estimate the fraction of the unit cube that the prior includes, at no likelihood calls.

    Raises
    ------
    NoSupportError
        If none of 8 million random points is allowed.
    """
    allowed = 0
    drawn = 0
    while allowed < _ALLOWED_POINTS and drawn < _MOST_TRIAL_POINTS:
        unit = rng.random((_TRIAL_POINTS_PER_BATCH, target.dimensions))
        allowed += int(target.allows(unit).sum())
        drawn += len(unit)
    if not allowed:
        raise NoSupportError(np.inf, 0)
    return Fraction.of(allowed, drawn)
