"""`study=calibration`: simulate and fit many populations, for a P-P test of the whole chain."""

from experiments.studies.calibration.settings import CalibrationConfig
from experiments.studies.declarations import FIT, StudyDeclaration

STUDY = StudyDeclaration(
    # The simulated populations are drawn from the prior.
    reads=FIT - {"data", "truth"},
    drawn_from="summary/p_value",
    sections={"calibration": CalibrationConfig},
    ignores=("model.simulated", "cut.check_looser"),
)
