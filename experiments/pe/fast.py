"""Quick parameter estimation: importance sampling of nine parameters, with six averaged out."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from experiments import sampler_defaults as defaults
from experiments.errors import InputError, require_at_most, setting
from experiments.pe.coordinates import DIMENSIONS, Coordinates
from experiments.pe.event import EventData
from experiments.pe.heterodyne import Heterodyne
from experiments.pe.marginal import Adaptation, MarginalLikelihood
from experiments.pe.posterior import MOST_SAMPLES, EventPosterior
from experiments.pe.priors import EventPriors
from experiments.sampling import AdaptiveSampler, Checkpointer, Evaluation
from experiments.sampling.checkpoints import run_steps, storable
from experiments.sampling.importance.adaptive import AdaptiveState, check_importance_settings
from experiments.sampling.weights import FEWEST_EFFECTIVE_SAMPLES, normalised

# The frequency nodes to start from (tuned), and the chirp mass below which a signal is so long that
# it gets twice as many. Every event then checks its ln L, and doubles them if need be.
_NODES = 96
_LIGHT_CHIRP_MASS = 12.0
# Every event stores equally many rows. Thinning to those costs some effective samples, which the
# first run makes up for by aiming higher.
_ROWS_PER_EFFECTIVE_SAMPLE = 1.5
_SURPLUS = 1.25


@dataclass(frozen=True)
class _EventTarget:
    """The intrinsic parameters of an event, as a sampler's `Target`."""

    coordinates: Coordinates
    likelihood: MarginalLikelihood
    dimensions: int = DIMENSIONS
    #: Its likelihood is an average over random draws of the extrinsic parameters.
    is_noisy: ClassVar[bool] = True

    def allows(self, unit: np.ndarray) -> np.ndarray:
        return np.ones(len(unit), bool)

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        intrinsic, ln_density = self.coordinates.intrinsic(unit)
        ln_average, extrinsic = self.likelihood(intrinsic)
        return Evaluation(ln_average + ln_density, np.full(len(unit), -1.0), intrinsic | extrinsic)


@storable
@dataclass(frozen=True)
class _FastPeState:
    """The state of an event's analysis.

    Attributes
    ----------
    adaptation
        What the likelihood has learned of the extrinsic parameters.
    run
        The current run of the sampler, if one has begun.
    merged
        The samples of the runs that have ended.
    result
        The rows to store, once they have enough effective samples or cannot get them.
    """

    adaptation: Adaptation
    run: AdaptiveState | None = None
    merged: EventPosterior | None = None
    result: EventPosterior | None = None

    @property
    def finished(self) -> bool:
        return self.result is not None


@dataclass(frozen=True)
class FastPe:
    """Adaptive importance sampling of an event's intrinsic parameters.

    Attributes
    ----------
    effective_samples
        The effective sample size that the stored rows must have.
    max_calls
        The waveforms after which to give up. It is in no key, so that raising it for one event that
        failed repeats no other.
    checkpoint_seconds
        The least time between checkpoints.
    """

    kind: ClassVar[str] = "fast"

    effective_samples: int = defaults.EVENT_SAMPLES
    max_calls: int = field(default=defaults.MAX_CALLS, compare=False)
    checkpoint_seconds: float = field(default=defaults.CHECKPOINT_SECONDS, compare=False)

    def __post_init__(self) -> None:
        require_at_most(FastPe, self, effective_samples=MOST_SAMPLES)
        check_importance_settings(FastPe, self)

    def sample(
        self,
        event: EventData,
        priors: EventPriors,
        refinement: int,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> EventPosterior:
        """Sample an event's posterior.

        Parameters
        ----------
        event, priors
            The strain, and the priors of its source.
        refinement
            How many times to double the frequency nodes.
        rng
            The source of all random numbers.
        checkpoint
            Where to save the state, and where to resume from.

        Returns
        -------
        EventPosterior
            The samples. If they have not converged, its `problems` say why.

        Raises
        ------
        InputError
            If the waveform has higher modes.
        """
        if not event.waveform.has_one_harmonic():
            raise InputError(
                f"the fast method cannot serve {event.waveform.approximant}: it needs a waveform "
                "that LAL gives at chosen frequencies, with no higher modes. Use the bilby method"
            )
        nodes = _NODES * 2**refinement
        if event.reference["chirp_mass"] < _LIGHT_CHIRP_MASS:
            nodes *= 2
        likelihood = MarginalLikelihood(Heterodyne.of(event, priors.time, nodes), priors, rng)
        target = _EventTarget(Coordinates.of(event, priors), likelihood)
        state = run_steps(
            lambda: _FastPeState(likelihood.adaptation),
            lambda state: self._step(target, rng, nodes, state),
            rng,
            checkpoint,
            f"{self.kind} {self.effective_samples} {self.max_calls}",
            self.checkpoint_seconds,
        )
        assert state.result is not None
        return state.result

    def _step(
        self, target: _EventTarget, rng: np.random.Generator, nodes: int, state: _FastPeState
    ) -> _FastPeState:
        """Advance the sampler. Once its run has ended, thin it, and begin another if need be."""
        wanted = self.effective_samples * (_SURPLUS if state.merged is None else 0.5)
        size = max(int(wanted), FEWEST_EFFECTIVE_SAMPLES)
        sampler = AdaptiveSampler(size, max_calls=self.max_calls)
        if state.run is None:
            return replace(state, run=sampler.init(target, rng))
        found = state.run.posterior
        if found is None:
            target.likelihood.adapt(state.adaptation)
            run = sampler.step(target, rng, state.run)
            return replace(state, run=run, adaptation=target.likelihood.adaptation)
        merged = EventPosterior(
            found.evaluation.stats,
            normalised(found.ln_weights),
            found.ln_evidence,
            found.ln_evidence_error,
            found.likelihood_calls,
            nodes,
            found.with_advice(setting(FastPe, "max_calls")).problems,
        )
        if state.merged is not None:
            merged = state.merged.merged(merged)
        kept = merged.thinned(rng, int(_ROWS_PER_EFFECTIVE_SAMPLE * self.effective_samples))
        if merged.problems or kept.effective_samples >= self.effective_samples:
            return _FastPeState(state.adaptation, result=kept)
        return _FastPeState(state.adaptation, merged=merged)
