"""`study=correlation`: how often a population shows a correlation that is not there."""

from dataclasses import fields
from typing import TYPE_CHECKING

from experiments.studies.correlation.settings import CorrelationConfig
from experiments.studies.declarations import StudyDeclaration

if TYPE_CHECKING:
    from experiments.config import Config


def _unread(config: Config) -> dict[str, str]:
    options: CorrelationConfig = config.correlation
    reasons = {}
    if options.population in (None, "gaussian"):
        reasons["correlation.shape"] = "a Gaussian population has no shape"
    if not options.rho_true:
        reasons["correlation.power"] = "without correlation.rho_true there is nothing to detect"
    if options.case == "paper":
        reason = "correlation.case=paper has the paper's settings"
        for field in fields(options):
            if field.name not in ("case", "catalogs"):
                reasons[f"correlation.{field.name}"] = reason
    return reasons


STUDY = StudyDeclaration(
    reads={"seed"},
    drawn_from="summary/false_positive_rate",
    sections={"correlation": CorrelationConfig},
    unread=_unread,
)
