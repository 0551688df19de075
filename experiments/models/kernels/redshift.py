"""Kernels of the redshift models. Each finds the comoving volume at a sample only once."""

import jax.numpy as jnp
import numpy as np

from experiments.catalogs.cosmology import cosmology_named
from experiments.models.components.base import Samples, Values
from experiments.models.components.own_redshift import GwpopulationRedshift, PythonRedshift
from experiments.models.components.redshift import (
    MadauDickinsonRedshift,
    PowerLawRedshift,
    Redshift,
)
from experiments.models.kernels.base import Kernel, Terms, kernel_for
from experiments.models.kernels.exponential import exp


class RedshiftKernel[Part: Redshift](Kernel[Part]):
    """What the kernels of all redshift models share: the comoving volume as their base."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        redshift = np.where(samples["redshift"] <= self.part.z_max, samples["redshift"], 0)
        with np.errstate(divide="ignore"):
            return np.log(cosmology_named(self.part.cosmology).volume_element(redshift))

    def features(self, samples: Samples) -> Values:
        return {"ln_1_plus_z": np.log1p(np.minimum(samples["redshift"], self.part.z_max))}


@kernel_for(PowerLawRedshift)
class PowerLawRedshiftKernel(RedshiftKernel[PowerLawRedshift]):
    """Is linear in ln(1 + z)."""

    def constants(self, point: Values) -> Values:
        return {"power": point["lamb"] - 1, "ln_norm": self.part.ln_norm(point)}

    def terms(self, features: Values, constants: Values) -> Terms:
        return constants["power"] * features["ln_1_plus_z"] - constants["ln_norm"], 1.0


@kernel_for(MadauDickinsonRedshift)
class MadauDickinsonKernel(RedshiftKernel[MadauDickinsonRedshift]):
    """Has the turnover as its factor."""

    def constants(self, point: Values) -> Values:
        return {
            "power": point["gamma"] - 1,
            "ln_norm": self.part.ln_norm(point),
            "ln_peak": jnp.log1p(point["z_peak"]),
            "kappa": point["kappa"],
        }

    def terms(self, features: Values, constants: Values) -> Terms:
        ln_1_plus_z = features["ln_1_plus_z"]
        turnover = exp(constants["kappa"] * (ln_1_plus_z - constants["ln_peak"]))
        return constants["power"] * ln_1_plus_z - constants["ln_norm"], 1 / (1 + turnover)


@kernel_for(PythonRedshift, GwpopulationRedshift)
class OwnRedshiftKernel(RedshiftKernel[PythonRedshift]):
    """Normalises a user's rate once for each point."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        return super().ln_base(samples) - np.log1p(samples["redshift"])

    def features(self, samples: Samples) -> Values:
        return {"redshift": np.minimum(samples["redshift"], self.part.z_max)}

    def constants(self, point: Values) -> Values:
        return {"point": super().constants(point), "ln_norm": self.part.ln_norm(point)}

    def terms(self, features: Values, constants: Values) -> Terms:
        return self.part.ln_rate(constants["point"], features) - constants["ln_norm"], 1.0
