"""The frozen settings of the threshold study's tasks, and the config keys that they come from."""

from dataclasses import dataclass

from experiments.errors import name_settings
from experiments.population.resampling.shared_pool import Inference
from experiments.population.settings import FitSettings, SamplingSettings
from experiments.population.thresholds.derived import DerivedQuantities
from experiments.population.thresholds.fractions import Ranges
from experiments.population.thresholds.injection_need import InjectionNeed
from experiments.population.thresholds.selection import Selection, Thresholds
from experiments.population.thresholds.summary import ThresholdSummary
from experiments.sampling.importance.refine import Refiner
from experiments.simulation.sources import Point

name_settings(Thresholds, statistic="threshold.statistic", values="threshold.levels")
name_settings(Ranges, entries="threshold.fractions")


@dataclass(frozen=True)
class StagePlanning:
    """The `thresholds` at which the catalog is fitted, and those `of_subsets`."""

    thresholds: Thresholds
    of_subsets: Thresholds


@dataclass(frozen=True)
class StagePilot:
    """The pilot run of one stage.

    Attributes
    ----------
    inference
        The model, the priors and the cut.
    statistic, levels
        The statistic, and the stage's levels of loudness, the loosest first.
    """

    inference: Inference
    statistic: str
    levels: tuple[float, ...]

    @property
    def selection(self) -> Selection:
        """The largest catalog of the stage."""
        return Selection(self.statistic, self.levels[0])


@dataclass(frozen=True)
class SelectedFit:
    """The sampling of one selection's posterior.

    Attributes
    ----------
    settings, selection
        The fit, and the rows that it holds.
    refiner, member
        For a fit that starts from a pilot run, its sampler and its position in that stage.
    """

    settings: SamplingSettings
    selection: Selection
    refiner: Refiner | None = None
    member: int = 0


@dataclass(frozen=True)
class SelectedSummary:
    """What to make of one selection's posterior.

    Attributes
    ----------
    settings, selection
        The fit, and the rows that it holds.
    derived
        What else to compute from the draws. A subset has nothing.
    """

    settings: FitSettings
    selection: Selection
    derived: DerivedQuantities | None = None


@dataclass(frozen=True)
class NeedAtPoint:
    """The search for the injections' `need`, at a mock's `truth` or else at the best draw."""

    need: InjectionNeed
    truth: Point | None


@dataclass(frozen=True)
class StudySummary:
    """The `summary` of all fits, with the `truth` if the data are a mock of the fitted model."""

    summary: ThresholdSummary
    truth: Point | None
