"""bilby's acceptance walk, made fit for a long queue. Import this only where bilby is needed."""

from typing import Any

from bilby.core.sampler.dynesty3_utils import EnsembleWalkSampler


class QueuedWalk(EnsembleWalkSampler):
    """Tunes the length of walks by the rate at which each accepted its steps.

    bilby divides by the latest length, not the walk's own. Over a queue that compounds, and the
    length swings between too long and too short to mix.
    """

    def tune(self, tuning_info: dict[str, int], update: bool = True) -> None:
        """See bilby."""
        length = tuning_info["accept"] + tuning_info["reject"]
        # Averaging rates, not lengths, also keeps one stuck walk from stretching all the others.
        memory, rate = max(self.nlive // 10, 1), max(tuning_info["accept"], 0.5) / length
        self.walks: float = (
            self.naccept * memory / (self.naccept / self.walks * (memory - 1) + rate)
        )
        self.sampler_kwargs["walks"] = min(round(self.walks) + 1, self.maxmcmc)

    @staticmethod
    def sample(args: Any) -> Any:
        """Without the walk's history, which would make a checkpoint take a minute to write."""
        return EnsembleWalkSampler.sample(args)._replace(evaluation_history=[])
