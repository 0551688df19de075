"""A second ln Z under a looser cut, which shows whether the cut decides a Bayes factor."""

from dataclasses import replace

import numpy as np
import xarray as xr

from experiments.labels import labelled, text_of
from experiments.limits import LOOSER_CUT
from experiments.population.cuts import LooserCut
from experiments.population.glossary import GLOSSARY
from experiments.population.settings import FitSettings, SamplingSettings
from experiments.sampling import AdaptiveSampler

# ln Z is then good to about 1 / sqrt(1000) = 0.03, and only a change of over 1 matters.
_EFFECTIVE_SAMPLES = 1000


def looser_settings(settings: FitSettings) -> SamplingSettings:
    """Give the settings that find a fit's ln Z under a cut that allows more Monte Carlo error.

    The whole prior is searched again, since a cut can hide a mode far from those that it leaves.
    """
    sampler = settings.sampler
    if isinstance(sampler, AdaptiveSampler):
        wanted = min(sampler.effective_samples, _EFFECTIVE_SAMPLES)
        sampler = replace(sampler, effective_samples=wanted)
    return replace(settings.sampling, cut=LooserCut(settings.cut, LOOSER_CUT), sampler=sampler)


def looser_evidence(weighted: xr.Dataset) -> xr.Dataset:
    """Label the ln Z that was found with the `looser_settings`, for a fit's `diagnostics`.

    Parameters
    ----------
    weighted
        The result of `sample_posterior` with those settings.

    Returns
    -------
    xarray.Dataset
        `ln_evidence_looser` and its error, which are NaN if the sampler did not converge.
    """
    values = {"ln_evidence_looser": np.nan, "ln_evidence_looser_error": np.nan}
    if not text_of(weighted, "problems"):
        values["ln_evidence_looser"] = float(weighted["ln_evidence"])
        values["ln_evidence_looser_error"] = float(weighted["ln_evidence_error"])
    return labelled(GLOSSARY, values)
