"""`study=fit`: one population fit."""

from typing import TYPE_CHECKING

from experiments.studies.declarations import FIT, StudyDeclaration

if TYPE_CHECKING:
    from experiments.config import Config
    from experiments.studies.fit.study import FitPlan

STUDY = StudyDeclaration(reads=FIT, drawn_from="posterior/rate")


def plan(config: Config) -> FitPlan:
    """Check the config of one fit, for a user's own study to build on.

    Parameters
    ----------
    config
        The job.

    Returns
    -------
    FitPlan
        The fit's `settings`, and the `data` that it fits.
    """
    # Imported late, as every command reads the settings in this folder, and most need no JAX.
    from experiments.studies.fit import study

    return study.plan(config)
