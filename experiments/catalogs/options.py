"""How the files of events and of injections are read."""

from dataclasses import dataclass, field

from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.selection import Rule
from experiments.limits import DEFAULT_COSMOLOGY

#: The analyses that the LVK's population papers use, in order of preference.
LABELS = ("C00:NRSur7dq4", "C00:Mixed", "C01:Mixed", "PrecessingSpinIMRHM", "Overall_posterior")


@dataclass(frozen=True)
class EventOptions:
    """How to read a file of events.

    Attributes
    ----------
    cosmology
        The cosmology in which the distances of a PE result become redshifts.
    labels
        The analyses to use, in order of preference.
    label, prior
        The analysis and the PE prior of this one file, whatever the rules would say.
    unknown_prior
        The parts of the PE prior that the file leaves open.
    max_samples
        If given, an event with more samples is thinned at random to so many.
    """

    cosmology: str = DEFAULT_COSMOLOGY
    labels: tuple[str, ...] = LABELS
    label: str | None = None
    prior: PePrior | None = None
    unknown_prior: PePrior | None = None
    max_samples: int | None = None


@dataclass(frozen=True)
class InjectionOptions:
    """How to read a file of injections.

    Attributes
    ----------
    rule
        Which of them are found.
    cosmology
        The cosmology of the fit, into which a release's redshifts are converted.
    total_generated, analysis_time
        The number of all injections and their time in years, in place of the file's own.
    """

    rule: Rule = field(default_factory=Rule)
    cosmology: str = DEFAULT_COSMOLOGY
    total_generated: float | None = None
    analysis_time: float | None = None
