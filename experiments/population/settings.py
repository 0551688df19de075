"""The settings of a population fit."""

from dataclasses import dataclass, field, fields

from experiments.errors import InputError, require_at_least, require_at_most
from experiments.labels import DRAW_DIMS
from experiments.models.model import Model
from experiments.models.priors import Priors
from experiments.population.cuts import Cut, VarianceCut
from experiments.sampling import AdaptiveSampler, Sampler
from experiments.sampling.choice import suitable_sampler

LIKELIHOODS = ("jax", "gwpopulation")
# Fewer draws cannot give a 90% interval.
_FEWEST_DRAWS = 100
# More draws than the sampler's default limit on calls would only repeat its points.
_MOST_DRAWS = 2 * 10**6


@dataclass(frozen=True)
class SamplingSettings:
    """Everything but the data that decides the sampler's weighted points.

    Attributes
    ----------
    model
        The population model. It needs a redshift component, which defines the merger rate.
    priors
        The priors on its hyperparameters.
    cut
        The limit on Monte Carlo error, beyond which the likelihood is zero.
    sampler
        The sampler. By default, it is the one that suits the number of free parameters.
    likelihood
        Whose likelihood is sampled: "jax" for this package's, or "gwpopulation".
    seed
        The seed of every random stream of the fit.
    """

    model: Model
    priors: Priors
    cut: Cut = field(default_factory=VarianceCut)
    sampler: Sampler = None  # type: ignore[assignment]
    likelihood: str = "jax"
    seed: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        if self.sampler is None:
            object.__setattr__(self, "sampler", suitable_sampler(self.priors.dimensions)())
        if self.likelihood not in LIKELIHOODS:
            raise InputError(f"unknown likelihood {self.likelihood!r}; choose from {LIKELIHOODS}")
        require_at_least(type(self), self, seed=0)
        # This raises if the model has no redshift component, or several cosmologies.
        _ = self.model.cosmology
        _check_names(self.model)


@dataclass(frozen=True)
class FitSettings(SamplingSettings):
    """Everything but the data that decides a fit's result.

    Attributes
    ----------
    draws
        The number of equal-weight draws to make from the sampler's weighted points.
    """

    draws: int = field(default=AdaptiveSampler.effective_samples, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(FitSettings, self, draws=_FEWEST_DRAWS)
        require_at_most(FitSettings, self, draws=_MOST_DRAWS)

    @property
    def sampling(self) -> SamplingSettings:
        """The settings without those that only the summary reads."""
        names = [each.name for each in fields(SamplingSettings)]
        return SamplingSettings(**{name: getattr(self, name) for name in names})


def _check_names(model: Model) -> None:
    """Check, before any sampling, that the posterior can be stored under the model's names."""
    # Some studies stack fits along the last two.
    reserved = {"rate", *DRAW_DIMS, "catalog", "realization"}
    lengths: dict[str, int] = {}
    for name, parameter in model.parameters.items():
        if name in reserved:
            raise InputError(f"a parameter cannot be named {name}, which a fit's result uses")
        for dim, length in zip(parameter.dims, parameter.shape, strict=True):
            if dim in reserved or dim in model.parameters:
                raise InputError(f"{name} has an axis named {dim}, which a fit's result uses")
            if lengths.setdefault(dim, length) != length:
                raise InputError(
                    f"{name} has {length} elements along {dim}, but another parameter has "
                    f"{lengths[dim]}; give their axes different names"
                )
