"""The field's standard sampler, bilby + dynesty, as a cross-check."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from experiments import sampler_defaults as defaults
from experiments.sampling.checkpoints import Checkpointer
from experiments.sampling.nested.checks import nested_problems
from experiments.sampling.nested.running import (
    NestedSettings,
    check_nested_settings,
    quiet_bilby,
    run_dynesty,
)
from experiments.sampling.target import Fraction, NoSupportError, Posterior, Target, passing

# If fewer prior draws than one in this many pass the cut, nested sampling cannot afford to start.
_MOST_STARTING_CALLS_PER_LIVE_POINT = 400
# Lighter points change no result, and each would cost a likelihood call for its statistics.
_LEAST_WEIGHT = 1e-12


@dataclass(frozen=True)
class DynestySampler:
    """Nested sampling with bilby and dynesty.

    Attributes
    ----------
    live_points
        The number of live points.
    accepted_steps
        The steps that each walk should accept. The default is 20, or bilby's own 60 with `stock`.
    dlogz
        The run stops once the live points could add less than this to ln Z.
    checkpoint_seconds
        The least time between checkpoints.
    stock
        Whether to run both libraries unpatched, with bilby's own starting points and walk.
        Otherwise the walks are those of `queued_walk`, which mix sooner and evaluate the likelihood
        in batches.

    References
    ----------
    Speagle, "dynesty: a dynamic nested sampling package", arXiv:1904.02180.
    """

    kind: ClassVar[str] = "dynesty"

    live_points: int = defaults.LIVE_POINTS
    accepted_steps: int | None = None
    dlogz: float = defaults.DLOGZ
    checkpoint_seconds: float = field(default=defaults.CHECKPOINT_SECONDS, compare=False)
    stock: bool = defaults.STOCK

    def __post_init__(self) -> None:
        if self.accepted_steps is None:
            usual = (
                defaults.BILBY_ACCEPTED_STEPS if self.stock else defaults.SUBSPACE_ACCEPTED_STEPS
            )
            object.__setattr__(self, "accepted_steps", usual)
        check_nested_settings(DynestySampler, self)

    @property
    def settings(self) -> NestedSettings:
        """The settings as `run_dynesty` takes them."""
        assert self.accepted_steps is not None
        walk = "bilby" if self.stock else "subspace"
        return NestedSettings(
            self.live_points, self.accepted_steps, self.dlogz, self.checkpoint_seconds, walk
        )

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample a target. See `Sampler.sample`."""
        bilby = quiet_bilby()
        live, ln_likelihoods, fraction, starting_calls = self._starting_points(target, rng)
        names = [f"unit_{index}" for index in range(target.dimensions)]
        likelihood = _bilby_likelihood(bilby, target, names)
        priors = bilby.core.prior.PriorDict({n: bilby.core.prior.Uniform(0, 1) for n in names})
        options = {} if self.stock else {"live_points": (live, live.copy(), ln_likelihoods, None)}
        result, run = run_dynesty(
            self.settings, likelihood, priors, rng, checkpoint, batched=likelihood.at, **options
        )
        nested = result.nested_samples[result.nested_samples["weights"] > _LEAST_WEIGHT]
        unit = nested[names].to_numpy()
        return Posterior(
            unit=unit,
            ln_weights=np.log(nested["weights"].to_numpy()),
            evaluation=target.evaluate(unit),
            # dynesty takes the starting points to fill the prior, but they fill only its part
            # where the likelihood is above zero.
            ln_evidence=float(result.log_evidence + fraction.ln_value),
            ln_evidence_error=float(np.sqrt(result.log_evidence_err**2 + fraction.ln_variance)),
            likelihood_calls=starting_calls + likelihood.calls + len(unit),
            problems=nested_problems(run, DynestySampler),
        )

    def _starting_points(
        self, target: Target, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, Fraction, int]:
        """Draw prior points that pass the cut. Return them, their ln L and share, and the calls."""
        points: list[np.ndarray] = []
        values: list[float] = []
        calls = 0
        best_margin = np.inf
        while len(points) < self.live_points:
            if calls > _MOST_STARTING_CALLS_PER_LIVE_POINT * self.live_points:
                raise NoSupportError(best_margin, calls)
            unit = rng.random((self.live_points, target.dimensions))
            unit = unit[target.allows(unit)]
            if not len(unit):
                continue
            evaluation = target.evaluate(unit)
            calls += len(unit)
            best_margin = min(best_margin, evaluation.margin.min())
            points.extend(unit[passing(evaluation)])
            values.extend(evaluation.ln_likelihood[passing(evaluation)])
        kept = slice(self.live_points)
        fraction = Fraction.of(len(points), calls)
        return np.array(points[kept]), np.array(values[kept]), fraction, calls


def _bilby_likelihood(bilby: ModuleType, target: Target, names: list[str]) -> Any:
    class CountedLikelihood(bilby.core.likelihood.Likelihood):  # type: ignore[name-defined]
        calls = 0

        def at(self, unit: np.ndarray) -> np.ndarray:
            values = np.full(len(unit), -np.inf)
            if len(unit) and (allowed := target.allows(unit)).any():
                self.calls += int(allowed.sum())
                evaluation = target.evaluate(unit[allowed])
                values[allowed] = np.where(passing(evaluation), evaluation.ln_likelihood, -np.inf)
            return values

        def log_likelihood(self, parameters: dict[str, float]) -> float:
            return self.at(np.array([[parameters[name] for name in names]]))[0]

    return CountedLikelihood()
