"""The field's standard sampler, bilby + dynesty, as a cross-check."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from experiments.errors import import_optional, require_at_least, require_at_most
from experiments.sampling.evaluation_cache import MOST_CHECKPOINT_SECONDS
from experiments.sampling.nested.checks import NestedRun, nested_problems
from experiments.sampling.target import (
    Checkpointer,
    Fraction,
    NoSupportError,
    Posterior,
    Target,
    passing,
)

# bilby would derive this from a timing, and so give other numbers on every run.
_CALLS_BETWEEN_CHECKS = 1000
_MOST_STARTING_CALLS_PER_LIVE_POINT = 400
_COUNTER_BYTES = 8
# Walks run side by side, so that the likelihood gets batches. Too many would go to waste.
_MOST_WALKS, _LIVE_POINTS_PER_WALK = 64, 4


def check_nested_settings(group: str, settings: Any) -> None:
    """Check the fields of `DynestySampler`, as keys of a config group."""
    require_at_least(group, settings, live_points=50, accepted_steps=1, checkpoint_seconds=0)
    require_at_least(group, settings, dlogz=1e-6)
    # bilby ends a walk after 5,000 steps, of which it accepts about a fifth at best.
    require_at_most(group, settings, live_points=10**5, accepted_steps=1000, dlogz=1)
    require_at_most(group, settings, checkpoint_seconds=MOST_CHECKPOINT_SECONDS)


@dataclass(frozen=True)
class DynestySampler:
    """Nested sampling with walks of `accepted_steps`, until the evidence left is below `dlogz`."""

    kind: ClassVar[str] = "dynesty"

    live_points: int = 500
    accepted_steps: int = 20
    dlogz: float = 0.1
    checkpoint_seconds: float = field(default=300.0, compare=False)

    def __post_init__(self) -> None:
        check_nested_settings("sampler", self)

    def sample(
        self, target: Target, rng: np.random.Generator, checkpoint: Checkpointer | None = None
    ) -> Posterior:
        """Sample the target, continuing from the checkpoint if it holds a state."""
        bilby = quiet_bilby()
        live, ln_likelihoods, fraction, starting_calls = self._starting_points(target, rng)
        names = [f"unit_{index}" for index in range(target.dimensions)]
        likelihood = _bilby_likelihood(bilby, target, names)
        priors = bilby.core.prior.PriorDict({n: bilby.core.prior.Uniform(0, 1) for n in names})
        options = self.queue(likelihood.at) | {
            "live_points": (live, live.copy(), ln_likelihoods, None)
        }
        result, run = self.run(likelihood, priors, rng, checkpoint, **options)

        nested = result.nested_samples[result.nested_samples["weights"] > 1e-12]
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
            problems=nested_problems(run, "sampler"),
        )

    def queue(self, batched: Callable[[np.ndarray], np.ndarray] | None = None) -> dict[str, Any]:
        """Options of `run` that replace bilby's walk by those of a `WalkingPool`."""
        from experiments.sampling.nested.queued_walk import WalkingPool

        size = min(_MOST_WALKS, self.live_points // _LIVE_POINTS_PER_WALK)
        return {"queue_size": size, "pool": WalkingPool(size, batched)}

    def run(
        self,
        likelihood: Any,
        priors: Any,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None,
        **options: Any,
    ) -> tuple[Any, NestedRun]:
        """bilby's result for its own kind of likelihood and priors, and the run for checking."""
        bilby = quiet_bilby()
        bilby.core.utils.random.seed(int(rng.integers(2**32)))
        with TemporaryDirectory(prefix="gwsweep-dynesty-") as folder:
            sampler = _checkpointed_dynesty(bilby, likelihood, checkpoint)(
                likelihood,
                priors,
                outdir=folder,
                nlive=self.live_points,
                sample="acceptance-walk",
                naccept=self.accepted_steps,
                # Only the first walks: bilby tunes their length, and would start from 100.
                walks=5 * self.accepted_steps,
                dlogz=self.dlogz,
                seed=int(rng.integers(2**32)),
                n_check_point=_CALLS_BETWEEN_CHECKS,
                check_point_delta_t=self.checkpoint_seconds,
                check_point_plot=False,
                print_progress=False,
                soft_init=True,
                **{"queue_size": 1, **options},
            )
            if checkpoint is not None and (state := checkpoint.load()):
                likelihood.calls = int.from_bytes(state[:_COUNTER_BYTES])
                Path(sampler.resume_file).write_bytes(state[_COUNTER_BYTES:])
            return sampler.run_sampler(), _nested_run(sampler.sampler.results)

    def _starting_points(
        self, target: Target, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, Fraction, int]:
        """Prior draws that pass the cut, their likelihoods, their share and the calls spent."""
        points: list[np.ndarray] = []
        values: list[float] = []
        calls, closest = 0, np.inf
        while len(points) < self.live_points:
            if calls > _MOST_STARTING_CALLS_PER_LIVE_POINT * self.live_points:
                raise NoSupportError(closest, calls)
            unit = rng.random((self.live_points, target.dimensions))
            if not len(unit := unit[target.allows(unit)]):
                continue
            evaluation = target.evaluate(unit)
            calls, closest = calls + len(unit), min(closest, evaluation.margin.min())
            points.extend(unit[passing(evaluation)])
            values.extend(evaluation.ln_likelihood[passing(evaluation)])
        kept = slice(self.live_points)
        return (
            np.array(points[kept]),
            np.array(values[kept]),
            Fraction.of(len(points), calls),
            calls,
        )


def _nested_run(results: Any) -> NestedRun:
    """From dynesty's results, in which a `TracedWalk` has noted where each walk started."""
    ln_likelihood_at = dict(zip(map(bytes, results.samples_u), results.logl, strict=True))
    starts = [(stats or {}).get("start", b"") for stats in results.proposal_stats[: results.niter]]
    start_ln_likelihood = np.array([ln_likelihood_at.get(start, np.nan) for start in starts])
    return NestedRun(results.logl, results.logwt, results.samples_it, start_ln_likelihood)


def quiet_bilby() -> Any:
    """bilby, imported only when needed, and without its chatter."""
    with import_optional("dynesty"):
        import bilby
    logging.getLogger("bilby").setLevel(logging.ERROR)
    return bilby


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


def _checkpointed_dynesty(
    bilby: ModuleType, likelihood: Any, checkpoint: Checkpointer | None
) -> Any:
    class CheckpointedDynesty(bilby.core.sampler.get_sampler_class("dynesty")):  # type: ignore[misc]
        external_sampler_name = "dynesty"

        @property
        def sampler_init(self) -> Callable[..., Any]:
            from experiments.sampling.nested.queued_walk import QueuedWalk, TracedWalk

            plain = super().sampler_init

            # bilby reads its options from the signature.
            @wraps(plain, updated=())
            def build(**options: Any) -> Any:
                sampler = plain(**options)
                if options["queue_size"] > 1:
                    sampler.sampling.__class__ = QueuedWalk
                    # Walk from the start, since draws from the prior would come one at a time.
                    sampler.update_bound_if_needed(-np.inf, force=True)
                else:
                    sampler.sampling.__class__ = TracedWalk
                return sampler

            return build

        def write_current_state(self) -> None:
            if checkpoint is None:
                return
            super().write_current_state()
            if (path := Path(self.resume_file)).exists():
                calls = getattr(likelihood, "calls", 0).to_bytes(_COUNTER_BYTES)
                checkpoint.save(calls + path.read_bytes())

        def write_current_state_and_exit(self, signum: int, frame: object = None) -> None:
            # A state saved in the middle of an iteration would be worse than the last one.
            raise KeyboardInterrupt

    return CheckpointedDynesty
