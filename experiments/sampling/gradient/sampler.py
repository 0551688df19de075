"""The gradient sampler: a batch of Hamiltonian chains, which run until they pass their checks."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, cast

import jax
import numpy as np
from scipy.special import ndtr, ndtri

from experiments import sampler_defaults as defaults
from experiments.errors import InputError, require_at_least, require_at_most, setting
from experiments.sampling.checkpoints import Checkpointer, run_steps, storable
from experiments.sampling.gradient import checks, warm_up
from experiments.sampling.gradient.metric import Metric
from experiments.sampling.gradient.moves import Chains, GradientTarget
from experiments.sampling.gradient.warm_up import Tuning, Window
from experiments.sampling.importance.adaptive import check_importance_settings
from experiments.sampling.target import ChainChecks, NoSupportError, Posterior, Target

_MOST_CHAINS = 1024
# The last window is repeated up to this many times, while most chains are outside the cut.
_MOST_REPEATS = 8
# With a larger share of divergent trajectories, the steps are shortened and the draws begin again.
_MOST_DIVERGENT_SHARE = 0.01
# That stops once the steps aim at this acceptance.
_HIGHEST_ACCEPTANCE = 0.97
# An effective sample size cannot be estimated from shorter chains.
_FEWEST_ITERATIONS = 24
# Beyond this many draws for each effective sample that is wanted, every other one is dropped.
_MOST_DRAWS_PER_EFFECTIVE_SAMPLE = 16


@storable
@dataclass(frozen=True)
class GradientState:
    """The state of a `GradientSampler`.

    Attributes
    ----------
    chains, tuning, calls
        Where the chains are, the settings of their moves, and the calls so far.
    windows
        The windows of warm-up that are left.
    repeats
        How often the last window has been repeated.
    iterations
        The iterations of this window or, after warm-up, since then.
    history
        The chains after those iterations. After warm-up, it holds one in every `stride`.
    gradients
        During warm-up, the gradient of ln L at each entry of the history.
    divergences, next_check
        After warm-up: the divergences so far, and when to check the draws.
    last_problems
        What the last check found.
    posterior
        The result, once the sampler has finished.
    """

    chains: Chains
    tuning: Tuning
    calls: int
    windows: tuple[Window, ...]
    repeats: int = 0
    iterations: int = 0
    history: tuple[Chains, ...] = ()
    gradients: tuple[np.ndarray, ...] = ()
    stride: int = 1
    divergences: int = 0
    next_check: int = 0
    last_problems: str = ""
    posterior: Posterior | None = None

    @property
    def finished(self) -> bool:
        """Whether `posterior` holds the result."""
        return self.posterior is not None


@dataclass(frozen=True)
class GradientSampler:
    """Hamiltonian Monte Carlo with many chains in step, on blackjax's integrator.

    It gives no evidence, and like any Markov chain it seldom crosses between separate modes.

    Attributes
    ----------
    effective_samples
        The bulk effective sample size that every parameter must reach.
    chains
        The number of chains, a multiple of 4.
    max_r_hat
        The limit on the nested R-hat of the values that are reported.
    max_calls
        The evaluations of ln L or its gradient after which to give up. Warm-up always ends.
    checkpoint_seconds
        The least time between checkpoints.
    """

    kind: ClassVar[str] = "gradient"

    effective_samples: int = defaults.CHAIN_EFFECTIVE_SAMPLES
    chains: int = defaults.CHAINS
    max_r_hat: float = defaults.MAX_R_HAT
    max_calls: int = defaults.MAX_CALLS
    checkpoint_seconds: float = field(default=defaults.CHECKPOINT_SECONDS, compare=False)

    def __post_init__(self) -> None:
        check_importance_settings(GradientSampler, self)
        require_at_least(GradientSampler, self, chains=2 * checks.SUPERCHAINS, max_r_hat=1.001)
        require_at_most(GradientSampler, self, chains=_MOST_CHAINS, max_r_hat=1.1)
        if self.chains % checks.SUPERCHAINS:
            name = setting(GradientSampler, "chains")
            raise InputError(
                f"{name} must be a multiple of {checks.SUPERCHAINS}, got {self.chains}"
            )

    def sample(
        self,
        target: Target,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
        start: np.ndarray | None = None,
    ) -> Posterior:
        """Sample a target.

        Parameters
        ----------
        target
            The likelihood and the prior. It must be a `GradientTarget`.
        rng, checkpoint
            As for `Sampler.sample`.
        start
            Draws of a similar posterior on the unit cube, which shorten the warm-up.

        Returns
        -------
        Posterior
            Draws of equal weight, with their `chain_checks`. If `max_calls` ran out before they
            converged, its `problems` say so.

        Raises
        ------
        NoSupportError
            If no chain finds its way inside the cut.
        """
        if not hasattr(target, "approximation"):
            raise InputError("the gradient sampler needs a target that has an approximation")
        smooth = cast(GradientTarget, target)
        state = run_steps(
            lambda: self.init(smooth, rng, start),
            lambda state: self.step(smooth, rng, state),
            rng,
            checkpoint,
            repr(replace(self, checkpoint_seconds=0)),
            self.checkpoint_seconds,
            self.describe,
        )
        assert state.posterior is not None
        return state.posterior.with_advice(setting(GradientSampler, "max_calls"))

    def describe(self, state: GradientState) -> str:
        """Say in a line how far a state has come."""
        if state.windows:
            return f"{state.calls} calls; warming up, with {len(state.windows)} windows left"
        text = (
            f"{state.calls} calls; iteration {state.iterations}, next check at {state.next_check}"
        )
        return f"{text}; at the last, {state.last_problems}" if state.last_problems else text

    def init(
        self, target: GradientTarget, rng: np.random.Generator, start: np.ndarray | None = None
    ) -> GradientState:
        """Make the first state. The parameters are those of `sample`."""
        draws = None if start is None else ndtri(start)
        chains, calls = warm_up.starting_points(target, rng, self.chains, draws)
        tuning = Tuning(Metric.identity(target.dimensions))
        windows: tuple[Window, ...] = warm_up.FROM_PRIOR
        if draws is not None:
            tuning, more = warm_up.tuning_from(target, rng, draws, self.chains)
            calls += more
            windows = warm_up.FROM_POSTERIOR
        return GradientState(chains, tuning, calls, windows)

    def step(
        self, target: GradientTarget, rng: np.random.Generator, state: GradientState
    ) -> GradientState:
        """Advance a `state` by one iteration, with the `target` and `rng` that `init` was given."""
        window = state.windows[0] if state.windows else warm_up.SAMPLING
        done = warm_up.iterate(target, rng, state.chains, state.tuning, window)
        before = state.chains
        state = replace(
            state,
            chains=done.chains,
            calls=state.calls + done.calls,
            iterations=state.iterations + 1,
        )
        if not state.windows:
            state = replace(state, divergences=state.divergences + done.divergences)
            return self._keep_draw(target, state)
        history = (*state.history, before)
        gradients = (*state.gradients, done.gradients)
        state = replace(state, tuning=done.tuning, history=history, gradients=gradients)
        return state if state.iterations < window.iterations else self._end_window(rng, state)

    def _end_window(self, rng: np.random.Generator, state: GradientState) -> GradientState:
        """Learn the metric from a window's later draws, or prepare for the draws that count."""
        # The first third may still be on its way to the posterior.
        first = len(state.history) // 3
        positions = np.array([chains.positions for chains in state.history[first:]])
        gradients = np.array(state.gradients[first:])
        stuck = np.mean(positions[0] == state.chains.positions, axis=1) > 0.5
        fresh = replace(state, iterations=0, history=(), gradients=())
        if len(state.windows) > 1:
            usable = ~stuck & np.isfinite(gradients).all(axis=2)
            tuning = state.tuning
            if usable.any():
                tuning = warm_up.with_metric(tuning, positions[usable], gradients[usable])
            chains = warm_up.without_stuck(state.chains, stuck, rng)
            return replace(fresh, chains=chains, tuning=tuning, windows=state.windows[1:])

        margins = state.chains.evaluation.margin
        outside = margins >= 0
        if outside.mean() > 0.5 and state.repeats < _MOST_REPEATS:
            return replace(fresh, repeats=state.repeats + 1)
        if outside.all():
            raise NoSupportError(float(margins.min()), state.calls)
        chains = warm_up.without_stuck(state.chains, outside, rng)
        first_check = max(_FEWEST_ITERATIONS, 2 * self.effective_samples // self.chains)
        return replace(fresh, chains=chains, windows=(), divergences=0, next_check=first_check)

    def _keep_draw(self, target: GradientTarget, state: GradientState) -> GradientState:
        """Add the chains to the history, and check it if that is due."""
        if state.iterations % state.stride == 0:
            state = replace(state, history=(*state.history, state.chains))
        most = _MOST_DRAWS_PER_EFFECTIVE_SAMPLE * self.effective_samples // self.chains
        if len(state.history) >= 2 * max(most // 2, _FEWEST_ITERATIONS):
            state = replace(state, history=state.history[1::2], stride=2 * state.stride)
        spent = state.calls >= self.max_calls and state.iterations >= _FEWEST_ITERATIONS
        if state.iterations < state.next_check and not spent:
            return state

        divergent = state.divergences / (state.iterations * self.chains)
        tuning = state.tuning
        mendable = tuning.acceptance < _HIGHEST_ACCEPTANCE and not spent
        if divergent > _MOST_DIVERGENT_SHARE and mendable:
            tuning = replace(tuning, acceptance=(1 + tuning.acceptance) / 2)
            return GradientState(state.chains, tuning, state.calls, warm_up.FROM_PRIOR[-1:])

        posterior, shortfall = self._checked(target, state, final=spent)
        if divergent > _MOST_DIVERGENT_SHARE:
            problem = f"{divergent:.1%} of the trajectories diverged, even with short steps"
            posterior = replace(posterior, problems=(*posterior.problems, problem))
        if shortfall <= 1 or spent or divergent > _MOST_DIVERGENT_SHARE:
            return replace(state, history=(), posterior=posterior)
        # Short chains give a poor estimate of what is missing, so they at most double.
        growth = np.clip(1.05 * shortfall, 1.15, 2)
        problems = " and ".join(posterior.problems)
        return replace(state, next_check=int(growth * state.iterations), last_problems=problems)

    def _checked(
        self, target: GradientTarget, state: GradientState, final: bool
    ) -> tuple[Posterior, float]:
        """Give the draws with their problems, and about how many times as many they need."""
        draws = jax.tree.map(lambda *parts: np.concatenate(parts), *state.history)
        # In place, since thousands of parameters make this hundreds of megabytes.
        unit = ndtr(draws.positions, out=draws.positions)
        shape = len(state.history), self.chains, -1
        parameters = target.parameters(unit).reshape(shape)
        effective = min(checks.least_effective_size(parameters), len(unit))
        if not np.ptp(unit.reshape(shape), axis=0).any():
            effective = 0
        problems = []
        shortfalls = [self.effective_samples / max(effective, 1)]
        if effective < self.effective_samples:
            problems.append(f"only {effective:.0f} of {self.effective_samples} effective samples")
        r_hat = np.nan
        # These take longer, and so wait until the effective samples are there.
        if final or not problems:
            summaries = target.summaries(unit, draws.evaluation).reshape(shape)
            r_hat = checks.largest_r_hat(summaries)
            limit = checks.r_hat_limit(parameters.shape[2], self.effective_samples)
            for what, value, most in (
                ("the results", r_hat, self.max_r_hat),
                ("a parameter", checks.largest_r_hat(parameters), limit),
            ):
                shortfalls.append((value - 1) / (most - 1))
                if value > most:
                    problems.append(f"the chains disagree on {what} (R-hat = {value:.3f})")
        posterior = Posterior(
            unit=unit,
            ln_weights=np.zeros(len(unit)),
            evaluation=draws.evaluation,
            ln_evidence=np.nan,
            ln_evidence_error=np.nan,
            likelihood_calls=state.calls,
            problems=tuple(problems),
            chain_checks=ChainChecks(self.chains, effective, r_hat, state.divergences),
        )
        return posterior, max(shortfalls)
