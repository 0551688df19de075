"""One event from strain to samples, run again until it passes its own checks."""

import json
import time
from dataclasses import asdict, dataclass

import numpy as np

from experiments.pe.bilby_adapter import BilbyPe
from experiments.pe.event import EventData, EventFailedError
from experiments.pe.fast import FastPe
from experiments.pe.posterior import EventPosterior
from experiments.pe.priors import EventPriors
from experiments.sampling import Checkpointer
from experiments.sampling.weights import resample
from experiments.seeding import stream
from experiments.simulation.waveforms import rows_of

Method = FastPe | BilbyPe

#: Methods by the `kind` that their YAML file names.
METHODS: dict[str, type[Method]] = {method.kind: method for method in (FastPe, BilbyPe)}

_CHECKED_SAMPLES = 64
# The root-mean-square error in ln L that the frequency nodes may leave.
_TOLERANCE = 0.1
_MOST_REFINEMENTS = 4
_MOST_WIDENINGS = 6


@dataclass(frozen=True)
class CheckedPosterior:
    """A posterior that has passed its checks, and what that took.

    Attributes
    ----------
    posterior, priors
        The samples, and the priors in the end.
    likelihood_error
        The root-mean-square error of the sampler's ln L.
    widenings
        How often the priors were widened.
    seconds
        The CPU time.
    """

    posterior: EventPosterior
    priors: EventPriors
    likelihood_error: float
    widenings: int
    seconds: float


@dataclass(frozen=True)
class _Attempt:
    """One try at an event. As a checkpoint, it keeps its own settings with the sampler's state."""

    priors: EventPriors
    refinement: int
    widenings: int
    store: Checkpointer | None

    @property
    def _header(self) -> bytes:
        return json.dumps([asdict(self.priors), self.refinement, self.widenings]).encode() + b"\n"

    @classmethod
    def first(cls, priors: EventPriors, store: Checkpointer | None) -> _Attempt:
        if not (state := store and store.load()):
            return cls(priors, 0, 0, store)
        ranges, refinement, widenings = json.loads(state.partition(b"\n")[0])
        ranges = {name: tuple(x) if isinstance(x, list) else x for name, x in ranges.items()}
        return cls(EventPriors(**ranges), refinement, widenings, store)

    def load(self) -> bytes | None:
        state = self.store and self.store.load()
        return (
            state.removeprefix(self._header) if state and state.startswith(self._header) else None
        )

    def save(self, state: bytes) -> None:
        if self.store:
            self.store.save(self._header + state)


def analyse(
    event: EventData,
    priors: EventPriors,
    method: Method,
    seed: tuple[int, int],
    checkpoint: Checkpointer | None = None,
    widen: bool = True,
) -> CheckedPosterior:
    """Sample an event, with finer frequency nodes and wider priors for as long as either is due.

    Parameters
    ----------
    event, priors
        The strain, and the first priors of its source.
    method
        The sampler.
    seed
        The study's seed, and the event's identity.
    checkpoint
        Where to save the state, and where to resume from.
    widen
        Whether to move out an end of the prior against which the posterior rails.

    Returns
    -------
    CheckedPosterior
        The posterior, which has converged.

    Raises
    ------
    EventFailedError
        If a check still fails after every remedy.
    """
    started = time.process_time()
    attempt = _Attempt.first(priors, checkpoint)
    while True:
        priors = attempt.priors
        refinement = attempt.refinement
        widenings = attempt.widenings
        rng = stream(seed[0], "pe", seed[1], refinement, widenings)
        posterior = method.sample(event, priors, refinement, rng, attempt)
        error = likelihood_error(event, posterior, rng)
        if not error <= _TOLERANCE:
            if refinement == _MOST_REFINEMENTS:
                raise EventFailedError(
                    f"ln L is off by {error:.2g}, even with {posterior.frequency_nodes} nodes"
                )
            refinement += 1
        elif widen and (ends := priors.railing(posterior.samples, posterior.weights)):
            if widenings == _MOST_WIDENINGS or priors.widened(ends) == priors:
                raise EventFailedError(
                    f"the posterior rails against the prior on {ends[0][0]}, even at "
                    f"{getattr(priors, ends[0][0])[ends[0][1]]:.4g}"
                )
            priors = priors.widened(ends)
            widenings += 1
        elif posterior.problems:
            raise EventFailedError(f"not converged: {'; '.join(posterior.problems)}")
        else:
            return CheckedPosterior(
                posterior, priors, error, widenings, time.process_time() - started
            )
        attempt = _Attempt(priors, refinement, widenings, checkpoint)


def likelihood_error(
    event: EventData, posterior: EventPosterior, rng: np.random.Generator
) -> float:
    """Measure how far the sampler's ln L is from that on every frequency of the segment.

    Parameters
    ----------
    event, posterior
        The strain, and its samples with their `ln_likelihood`.
    rng
        It chooses the 64 samples that are compared.

    Returns
    -------
    float
        The root-mean-square difference.
    """
    with np.errstate(divide="ignore"):
        rows = resample(rng, np.log(posterior.weights), _CHECKED_SAMPLES)
    checked = rows_of(posterior.samples, rows)
    return float(np.sqrt(np.mean((event.ln_likelihood(checked) - checked["ln_likelihood"]) ** 2)))
