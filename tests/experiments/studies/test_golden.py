"""A task's numbers may change only together with its version, or stores would mix old and new.

When one of these fails on purpose, raise the task's version and record its new numbers here.
"""

import pytest

from experiments.population import FitSettings, Priors, fit_population
from experiments.sampling import AdaptiveSampler
from experiments.studies.fit import FIT
from experiments.studies.inputs import TOY_EVENTS, TOY_INJECTIONS
from tests.support import MODEL, only_free


def test_simulated_data(small_catalog):
    events, injections = small_catalog
    assert (TOY_EVENTS.version, float(events["prior"].sum())) == (1, pytest.approx(665.432229))
    assert (TOY_INJECTIONS.version, float(injections["prior"].sum())) == (1, pytest.approx(0))


def test_fit(small_catalog):
    priors = Priors.parse(MODEL, only_free("alpha", "lamb"))
    settings = FitSettings(MODEL, priors, sampler=AdaptiveSampler(500))
    ln_evidence = float(fit_population(settings, *small_catalog)["diagnostics"]["ln_evidence"])
    assert (FIT.version, ln_evidence) == (1, pytest.approx(-15.5324, abs=1e-3))
