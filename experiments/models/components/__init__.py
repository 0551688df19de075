"""The factors from which population models are composed."""

from experiments.models.components.b_splines import (
    BSplineMasses,
    BSplineRedshift,
    BSplineSpins,
    BSplineTilts,
)
from experiments.models.components.base import Component, Parameter
from experiments.models.components.effective_spins import (
    GaussianChiEff,
    GaussianChiEffChiP,
    GaussianChiP,
)
from experiments.models.components.masses import TruncatedMasses
from experiments.models.components.pixels import BinnedMasses
from experiments.models.components.power_laws import (
    BrokenPowerLaw,
    BrokenPowerLawPeak,
    BrokenPowerLawTwoPeaks,
    MultiPeak,
    PowerLawPeak,
    SplinePowerLaw,
)
from experiments.models.components.redshift import MadauDickinsonRedshift, PowerLawRedshift
from experiments.models.components.single_masses import PowerLawMassRatio, PowerLawPeakPrimary
from experiments.models.components.spin_magnitudes import (
    BetaSpins,
    GaussianSpins,
    SplineSpins,
    UniformSpins,
)
from experiments.models.components.spin_tilts import (
    FreeTiltMixture,
    IndependentTilts,
    SplineTilts,
    TiltMixture,
)

#: The built-in components, by the `kind` that a model's YAML file names.
COMPONENTS: dict[str, type[Component]] = {
    component.kind: component
    for component in (
        PowerLawPeak,
        BrokenPowerLawTwoPeaks,
        TruncatedMasses,
        BrokenPowerLaw,
        BrokenPowerLawPeak,
        MultiPeak,
        SplinePowerLaw,
        BetaSpins,
        GaussianSpins,
        UniformSpins,
        TiltMixture,
        FreeTiltMixture,
        IndependentTilts,
        SplineSpins,
        SplineTilts,
        GaussianChiEff,
        GaussianChiP,
        GaussianChiEffChiP,
        PowerLawRedshift,
        MadauDickinsonRedshift,
        BSplineMasses,
        BSplineSpins,
        BSplineTilts,
        BSplineRedshift,
        BinnedMasses,
        PowerLawMassRatio,
        PowerLawPeakPrimary,
    )
}

__all__ = ["COMPONENTS", "Component", "Parameter"]
