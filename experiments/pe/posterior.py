"""What a sampler returns for an event."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.sampling.checkpoints import storable
from experiments.sampling.weights import thin
from experiments.simulation.waveforms import rows_of

#: The most samples that an event can be asked for.
MOST_SAMPLES = 10**6


@storable
@dataclass(frozen=True)
class EventPosterior:
    """An event's weighted samples.

    Attributes
    ----------
    samples
        The 15 parameters, and the `ln_likelihood` that the sampler used.
    weights
        The weight of each sample. They add up to 1.
    ln_evidence, ln_evidence_error
        ln Z over that of noise alone, and its standard error.
    likelihood_calls, frequency_nodes
        The waveforms that were evaluated, and the frequencies of each.
    problems
        Why the samples cannot be trusted. It is empty once the sampler has converged.
    """

    samples: dict[str, np.ndarray]
    weights: np.ndarray
    ln_evidence: float
    ln_evidence_error: float
    likelihood_calls: int
    frequency_nodes: int
    problems: tuple[str, ...] = ()

    @property
    def effective_samples(self) -> float:
        """Kish's effective sample size."""
        return float(1 / np.sum(self.weights**2))

    def thinned(self, rng: np.random.Generator, size: int) -> EventPosterior:
        """Keep exactly `size` rows, chosen with `rng`. Those that only fill up have no weight."""
        rows, weights = thin(rng, self.weights, size)
        samples = rows_of(self.samples, np.resize(rows, size))
        return replace(self, samples=samples, weights=np.pad(weights, (0, size - rows.size)))

    def merged(self, other: EventPosterior) -> EventPosterior:
        """Join this run with an independent one, each weighted by its effective sample size."""
        share = self.effective_samples / (self.effective_samples + other.effective_samples)
        return EventPosterior(
            {name: np.append(values, other.samples[name]) for name, values in self.samples.items()},
            np.append(share * self.weights, (1 - share) * other.weights),
            share * self.ln_evidence + (1 - share) * other.ln_evidence,
            np.hypot(share * self.ln_evidence_error, (1 - share) * other.ln_evidence_error),
            self.likelihood_calls + other.likelihood_calls,
            self.frequency_nodes,
            self.problems + other.problems,
        )
