"""The default sampler: tempered adaptive importance sampling, checked by independent repeats."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import ClassVar

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.errors import require_at_least, require_at_most
from experiments.sampling.evaluation_cache import (
    CHECKPOINT_SECONDS,
    MOST_CHECKPOINT_SECONDS,
    EvaluationCache,
)
from experiments.sampling.importance.mixture import StudentMixture, fit_mixture
from experiments.sampling.importance.proposal import Batch
from experiments.sampling.importance.search import Search
from experiments.sampling.target import (
    Checkpointer,
    Fraction,
    Posterior,
    Target,
    allowed_fraction,
    join,
)
from experiments.sampling.weights import (
    FEWEST_EFFECTIVE_SAMPLES,
    effective_size,
    normalised,
    pareto_k,
    weight_problems,
)

MAX_TENSION = 4.5
#: The limit of `max_calls`: months of work for the quickest likelihoods.
MOST_CALLS = 10**10
# Every draw is kept in memory, and every pair of repeats is compared.
_MOST_EFFECTIVE_SAMPLES, _MOST_REPEATS = 2 * 10**6, 64

_CALLS_PER_DIMENSION = 64
_FEWEST_CALLS_PER_ROUND = 1024
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class AdaptiveSampler:
    """Runs until `effective_samples` are reached and `repeats` independent runs agree."""

    kind: ClassVar[str] = "adaptive"

    effective_samples: int = 5000
    repeats: int = 2
    max_calls: int = 2_000_000
    checkpoint_seconds: float = field(default=CHECKPOINT_SECONDS, compare=False)

    #: The config group whose keys errors and problems name.
    group: ClassVar[str] = "sampler"

    def __post_init__(self) -> None:
        require_at_least(self.group, self, effective_samples=FEWEST_EFFECTIVE_SAMPLES, repeats=2)
        require_at_least(self.group, self, max_calls=1, checkpoint_seconds=0)
        require_at_most(
            self.group,
            self,
            effective_samples=_MOST_EFFECTIVE_SAMPLES,
            repeats=_MOST_REPEATS,
            max_calls=MOST_CALLS,
            checkpoint_seconds=MOST_CHECKPOINT_SECONDS,
        )

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample the target. If `max_calls` run out first, the result lists its problems."""
        target = EvaluationCache(target, checkpoint, self.checkpoint_seconds)
        fraction = allowed_fraction(target, rng)
        size = max(_FEWEST_CALLS_PER_ROUND, _CALLS_PER_DIMENSION * target.dimensions)
        wanted, calls = self.effective_samples / self.repeats, 0
        found: list[StudentMixture] = []
        while True:
            budget = (self.max_calls - calls) / self.repeats
            searches = [Search(target, stream, size, budget) for stream in rng.spawn(self.repeats)]
            batches = [search.run(wanted, found) for search in searches]
            calls += (spent := sum(search.calls for search in searches))
            posterior = self._merge(batches, fraction, calls)
            if not posterior.problems or calls + spent > self.max_calls:
                return posterior
            # One repeat has missed something. Search more densely, and forget nothing found.
            found += [fit_mixture(rng, batch.points, batch.ln_weights()) for batch in batches]
            size *= 2

    def _merge(self, batches: list[Batch], fraction: Fraction, calls: int) -> Posterior:
        parts = [batch.ln_weights() for batch in batches]
        evidences = np.array([logsumexp(part) for part in parts])
        # Blending the repeats by their precision makes their effective sizes add up.
        shares = normalised(np.log([effective_size(part) for part in parts]))
        ln_weights = np.concatenate(
            [part + shift for part, shift in zip(parts, np.log(shares) - evidences, strict=True)]
        )
        effective, tail = effective_size(ln_weights), max(pareto_k(part) for part in parts)
        tension = max(_tension(*pair) for pair in combinations(batches, 2))
        problems = weight_problems(effective, self.effective_samples, tail)
        if tension > MAX_TENSION:
            problems.append(f"independent repeats differ by {tension:.1f} sigma")
        if problems:
            problems.append(f"raise {self.group}.max_calls")
        candidates = sum(batch.candidates for batch in batches)
        return Posterior(
            unit=ndtr(np.concatenate([batch.points for batch in batches])),
            ln_weights=ln_weights,
            evaluation=join([batch.evaluation for batch in batches]),
            ln_evidence=float(logsumexp(evidences, b=shares) - fraction.ln_value),
            ln_evidence_error=fraction.evidence_error(effective, candidates),
            likelihood_calls=calls,
            problems=tuple(problems),
            pareto_k=tail,
            repeat_tension=tension,
        )


def _tension(first: Batch, second: Batch) -> float:
    """The largest difference, in standard errors, in ln Z and in each marginal's quantiles."""
    ln_weights = first.ln_weights(), second.ln_weights()
    both = np.concatenate([first.points, second.points])
    contrast = np.concatenate([normalised(ln_weights[0]), -normalised(ln_weights[1])])
    blend = np.abs(contrast) / 2
    largest = abs(logsumexp(ln_weights[0]) - logsumexp(ln_weights[1])) / np.linalg.norm(contrast)
    for edges in np.quantile(both, _QUANTILES, axis=0, weights=blend, method="inverted_cdf"):
        below = both <= edges
        errors = np.sqrt(contrast**2 @ (below - blend @ below) ** 2) + 1e-12
        largest = max(largest, np.max(np.abs(contrast @ below) / errors))
    return float(largest)
