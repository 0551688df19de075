"""`study=catalog_variance`: refits of catalogs resampled in time, as in arXiv:2603.00239."""

from typing import TYPE_CHECKING

from experiments.studies.catalog_variance.settings import BootstrapConfig
from experiments.studies.declarations import FIT, StudyDeclaration

if TYPE_CHECKING:
    from experiments.config import Config


def _unread(config: Config) -> dict[str, str]:
    options: BootstrapConfig = config.bootstrap
    reasons = {}
    if options.method == "jackknife":
        reasons["bootstrap.realizations"] = "a jackknife has one realization for each segment"
    if options.peak_ranges == []:
        reasons["bootstrap.peak_credibility"] = "bootstrap.peak_ranges is empty"
    return reasons


STUDY = StudyDeclaration(
    reads=FIT,
    drawn_from="summary/realizations",
    sections={"bootstrap": BootstrapConfig},
    # The refits have a sampler of their own, whichever one fits the original catalog.
    also_reads=("sampler.max_calls",),
    unread=_unread,
)
