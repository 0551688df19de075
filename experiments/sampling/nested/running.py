"""One run of bilby + dynesty, with checkpoints in the store and a record for the checks.

dynesty hands each queue of walks to a pool, which is its public way of running in parallel. The
pool here works in this process. It notes where each walk starts, and copies bilby's resume file.
With bilby's own walk, nothing in either library is therefore replaced or subclassed.

bilby and dynesty have no type annotations, so their objects are `Any`.
"""

import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from experiments.errors import import_optional, require_at_least, require_at_most
from experiments.sampling.checkpoints import MOST_CHECKPOINT_SECONDS, Checkpointer
from experiments.sampling.nested.checks import NestedRun

#: The ways of finding a new live point: bilby's acceptance walk, or that of `queued_walk`.
WALKS = ("bilby", "subspace")

# bilby would derive this from a timing, and so give other numbers on every run.
_CALLS_BETWEEN_CHECKS = 1000
_COUNTER_BYTES = 8
# Subspace walks run side by side, so that the likelihood gets batches. The threshold rises while a
# queue is used up, and with more than a quarter of the live points many walks would go to waste.
_MOST_WALKS = 64
_LIVE_POINTS_PER_WALK = 4
# dynesty uses a pool only for a queue of at least two.
_SHORTEST_QUEUE = 2


@dataclass(frozen=True)
class NestedSettings:
    """How to run nested sampling.

    Attributes
    ----------
    live_points, accepted_steps, dlogz, checkpoint_seconds
        As in `DynestySampler`.
    walk
        One of `WALKS`.
    """

    live_points: int
    accepted_steps: int
    dlogz: float
    checkpoint_seconds: float
    walk: str


def check_nested_settings(owner: type, settings: object) -> None:
    """Check the numbers of `NestedSettings`.

    Parameters
    ----------
    owner
        The class by which an error names the setting.
    settings
        An object with those attributes.

    Raises
    ------
    InputError
        If one is outside its limits.
    """
    require_at_least(
        owner, settings, live_points=50, accepted_steps=1, checkpoint_seconds=0, dlogz=1e-6
    )
    # bilby ends a walk after 5,000 steps, of which it accepts about a fifth at best.
    require_at_most(owner, settings, live_points=10**5, accepted_steps=1000, dlogz=1)
    require_at_most(owner, settings, checkpoint_seconds=MOST_CHECKPOINT_SECONDS)


def quiet_bilby() -> Any:
    """Import bilby, which is optional, and silence all but its errors."""
    with import_optional("dynesty"):
        import bilby
    logging.getLogger("bilby").setLevel(logging.ERROR)
    # Seeding bilby walks through sys.modules, and fails if that makes a lazy module import others.
    for module in list(sys.modules.values()):
        getattr(module, "__dict__", None)
    return bilby


def run_dynesty(
    settings: NestedSettings,
    likelihood: Any,
    priors: Any,
    rng: np.random.Generator,
    checkpoint: Checkpointer | None,
    batched: Callable[[np.ndarray], np.ndarray] | None = None,
    **options: object,
) -> tuple[Any, NestedRun]:
    """Run dynesty through bilby.

    Parameters
    ----------
    settings
        How to run.
    likelihood, priors
        bilby's objects. If the likelihood counts its `calls`, a checkpoint keeps that count.
    rng
        The source of both libraries' seeds.
    checkpoint
        Where to save bilby's resume file, and where to resume from.
    batched
        Gives ln L at rows of the unit cube. Without it, subspace walks evaluate one point at a
        time.
    **options
        Further options of bilby's sampler.

    Returns
    -------
    result
        bilby.core.result.Result: bilby's result.
    run
        NestedRun: What `nested_problems` checks.
    """
    bilby = quiet_bilby()
    # bilby's `seed` does this, and then fails if its search of `sys.modules` wakes a lazy import.
    bilby.core.utils.random.Generator.rng = np.random.default_rng(int(rng.integers(2**32)))
    sampler_class = bilby.core.sampler.get_sampler_class("dynesty")
    pool = _CheckpointingPool(_SHORTEST_QUEUE, map, likelihood, checkpoint)
    if settings.walk == "subspace":
        from experiments.sampling.nested.queued_walk import walk_in_step

        sampler_class = _with_queued_walk(sampler_class)
        size = min(_MOST_WALKS, settings.live_points // _LIVE_POINTS_PER_WALK)
        pool = _CheckpointingPool(size, partial(walk_in_step, batched), likelihood, checkpoint)
    with TemporaryDirectory(prefix="gwsweep-dynesty-") as folder:
        sampler = sampler_class(
            likelihood,
            priors,
            outdir=folder,
            nlive=settings.live_points,
            sample="acceptance-walk",
            naccept=settings.accepted_steps,
            # Only the first walks: bilby tunes their length, and would start from 100.
            walks=5 * settings.accepted_steps,
            dlogz=settings.dlogz,
            seed=int(rng.integers(2**32)),
            n_check_point=_CALLS_BETWEEN_CHECKS,
            check_point_delta_t=settings.checkpoint_seconds,
            check_point_plot=False,
            print_progress=False,
            soft_init=True,
            queue_size=pool.size,
            pool=pool,
            **options,
        )
        pool.restore(Path(sampler.resume_file))
        try:
            return sampler.run_sampler(), _nested_run(sampler.sampler.results, settings)
        except SystemExit:
            # This is bilby's answer to Ctrl-C, which would also end a notebook's kernel.
            raise KeyboardInterrupt from None


class _CheckpointingPool:
    """What dynesty takes for a pool of `size` processes. `run_walks` is called like `map`."""

    def __init__(
        self,
        size: int,
        run_walks: Callable[[Callable, list], Iterable],
        likelihood: Any,
        checkpoint: Checkpointer | None,
    ) -> None:
        self.size = size
        self._run_walks = run_walks
        self._likelihood = likelihood
        self._checkpoint = checkpoint
        self._resume_file: Path | None = None

    def restore(self, resume_file: Path) -> None:
        """Put the checkpoint, if there is one, where bilby looks for it."""
        self._resume_file = resume_file
        if self._checkpoint is not None and (state := self._checkpoint.load()):
            self._likelihood.calls = int.from_bytes(state[:_COUNTER_BYTES])
            resume_file.write_bytes(state[_COUNTER_BYTES:])

    def _save(self) -> None:
        """Move any resume file that bilby has written since the last queue into the store."""
        path = self._resume_file
        if self._checkpoint is not None and path is not None and path.exists():
            calls = getattr(self._likelihood, "calls", 0).to_bytes(_COUNTER_BYTES)
            self._checkpoint.save(calls + path.read_bytes())
            path.unlink()

    def map(self, function: Callable, items: Iterable) -> list:
        """Run a queue of walks, or any other work that bilby or dynesty hands out."""
        queue = list(items)
        if not all(hasattr(item, "loglstar") for item in queue):
            return list(map(function, queue))
        self._save()
        starts = [bytes(item.u) for item in queue]
        ends = list(self._run_walks(function, queue))
        for start, end in zip(starts, ends, strict=True):
            if end.proposal_stats is not None:
                end.proposal_stats["start"] = start
        return ends

    def close(self) -> None:
        """Do nothing, as there are no processes to end."""

    def join(self) -> None:
        """Do nothing, as there are no processes to wait for."""


def _with_queued_walk(sampler_class: Any) -> Any:
    class QueuedDynesty(sampler_class):
        external_sampler_name = "dynesty"

        @property
        def sampler_init(self) -> Callable[..., Any]:
            from experiments.sampling.nested.queued_walk import QueuedWalk

            plain = super().sampler_init

            # bilby reads its options from the signature.
            @wraps(plain, updated=())
            def build(**options: object) -> Any:
                sampler = plain(**options)
                sampler.sampling.__class__ = QueuedWalk
                # Walk from the start, since draws from the prior would come one at a time.
                sampler.update_bound_if_needed(-np.inf, force=True)
                return sampler

            return build

    return QueuedDynesty


def _nested_run(results: Any, settings: NestedSettings) -> NestedRun:
    """Read dynesty's results, in which the pool has noted where each walk started."""
    ln_likelihood_at = dict(zip(map(bytes, results.samples_u), results.logl, strict=True))
    starts = [(stats or {}).get("start", b"") for stats in results.proposal_stats[: results.niter]]
    start_ln_likelihood = np.array([ln_likelihood_at.get(start, np.nan) for start in starts])
    steps_per_dimension = np.inf
    if settings.walk == "bilby":
        steps_per_dimension = settings.accepted_steps / results.samples_u.shape[1]
    return NestedRun(
        results.logl, results.logwt, results.samples_it, start_ln_likelihood, steps_per_dimension
    )
