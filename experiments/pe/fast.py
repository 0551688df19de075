"""`pe=fast`: importance sampling of nine parameters, with the other six averaged out."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from experiments.errors import InputError, require_at_most
from experiments.pe.coordinates import DIMENSIONS, Coordinates
from experiments.pe.event import EventData
from experiments.pe.heterodyne import Heterodyne
from experiments.pe.marginal import MarginalLikelihood
from experiments.pe.posterior import MOST_SAMPLES, EventPosterior
from experiments.pe.priors import EventPriors
from experiments.sampling import AdaptiveSampler, Checkpointer, Evaluation
from experiments.sampling.evaluation_cache import CHECKPOINT_SECONDS, EvaluationCache
from experiments.sampling.weights import FEWEST_EFFECTIVE_SAMPLES, normalised

_NODES, _LIGHT_CHIRP_MASS = 96, 12.0
# Every event stores equally many rows. Thinning to those costs some effective samples.
_ROWS_PER_EFFECTIVE_SAMPLE, _SURPLUS = 1.5, 1.25


class _EventSampler(AdaptiveSampler):
    group = "pe"


@dataclass(frozen=True)
class _Target:
    coordinates: Coordinates
    likelihood: MarginalLikelihood
    dimensions: int = DIMENSIONS

    def allows(self, unit: np.ndarray) -> np.ndarray:
        return np.ones(len(unit), bool)

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        intrinsic, ln_density = self.coordinates.intrinsic(unit)
        ln_average, extrinsic = self.likelihood(intrinsic)
        return Evaluation(ln_average + ln_density, np.full(len(unit), -1.0), intrinsic | extrinsic)


@dataclass(frozen=True)
class FastPe:
    """Samples until `effective_samples` are reached, or `max_calls` waveforms are spent."""

    kind: ClassVar[str] = "fast"

    effective_samples: int = 15_000
    # Unkeyed, so that raising it for one event that failed repeats no other.
    max_calls: int = field(default=2_000_000, compare=False)
    checkpoint_seconds: float = field(default=CHECKPOINT_SECONDS, compare=False)

    def __post_init__(self) -> None:
        require_at_most("pe", self, effective_samples=MOST_SAMPLES)
        # The sampler has the other limits.
        _EventSampler(self.effective_samples, 2, self.max_calls, self.checkpoint_seconds)

    def sample(
        self,
        event: EventData,
        priors: EventPriors,
        refinement: int,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> EventPosterior:
        """The posterior, with the frequency nodes doubled `refinement` times."""
        if not event.waveform.has_one_harmonic():
            raise InputError(
                f"pe=fast cannot serve {event.waveform.approximant}: it needs a waveform that LAL "
                "gives at chosen frequencies, with no higher modes. Use pe=bilby"
            )
        light = event.reference["chirp_mass"] < _LIGHT_CHIRP_MASS
        heterodyne = Heterodyne.of(event, priors.time, _NODES * 2 ** (refinement + light))
        plain = _Target(Coordinates.of(event, priors), MarginalLikelihood(heterodyne, priors, rng))
        target = EvaluationCache(plain, checkpoint, self.checkpoint_seconds)

        def run(wanted: float) -> EventPosterior:
            size = max(int(wanted), FEWEST_EFFECTIVE_SAMPLES)
            sampler = _EventSampler(size, max_calls=self.max_calls)
            found = sampler.sample(target, rng)
            return EventPosterior(
                found.evaluation.stats,
                normalised(found.ln_weights),
                found.ln_evidence,
                found.ln_evidence_error,
                found.likelihood_calls,
                heterodyne.nodes.size,
                found.problems,
            )

        whole = run(_SURPLUS * self.effective_samples)
        while True:
            kept = whole.thinned(rng, int(_ROWS_PER_EFFECTIVE_SAMPLE * self.effective_samples))
            if whole.problems or kept.effective_samples >= self.effective_samples:
                return kept
            whole = whole.merged(run(self.effective_samples / 2))
