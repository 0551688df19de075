"""`study=threshold`: what a stricter threshold costs and gains, as in arXiv:2510.06220."""

from typing import TYPE_CHECKING

from experiments.studies.declarations import FIT, StudyDeclaration
from experiments.studies.threshold.settings import ThresholdConfig

if TYPE_CHECKING:
    from experiments.config import Config


def _unread(config: Config) -> dict[str, str]:
    options: ThresholdConfig = config.threshold
    if options.subset_levels:
        return {}
    keys = "threshold.subset_size", "threshold.subsets"
    return dict.fromkeys(keys, "threshold.subset_levels is empty")


STUDY = StudyDeclaration(
    reads=FIT,
    drawn_from="summary/acceptable",
    sections={"threshold": ThresholdConfig},
    ignores=("cut.check_looser",),
    unread=_unread,
)
