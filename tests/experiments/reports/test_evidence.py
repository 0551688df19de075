"""Bayes factors are printed only where the data support them."""

import json

import numpy as np
import pytest
import xarray as xr

from experiments.models.description import describe_components
from experiments.population import FitSettings, Likelihood, Priors, VarianceCut, fit_population
from experiments.population.evidence import looser_evidence, looser_settings
from experiments.population.posterior import sample_posterior
from experiments.reports.cells import ResultCell
from experiments.reports.evidence import bayes_factor_tables
from tests.support import MODEL, PRESETS, TRUTH, by_quadrature, only_free


def cell(model, ln_evidence, looser, catalog="same", status="ok"):
    values = {"ln_evidence": ln_evidence, "ln_evidence_error": 0.03, "catalog_hash": catalog}
    if looser is not None:
        values["ln_evidence_looser"] = looser
    tree = xr.DataTree.from_dict({"diagnostics": xr.Dataset(values)})
    return ResultCell({"model": model}, status, tree)


@pytest.mark.parametrize(
    ("ln_factor", "looser", "row"),
    [
        (-27.18, -0.54, "withheld +26.64"),
        (-2.0, 2.0, "withheld +4.00"),
        (-27.18, -20.0, "-27.18 +- 0.04 +7.18"),
        (-1.2, -0.8, "-1.20 +- 0.04 +0.40"),
        (-0.7, 0.7, "-0.70 +- 0.04 +1.40"),
        (-2.0, np.nan, "withheld unknown"),
        (-2.0, None, "withheld unknown"),
    ],
)
def test_a_factor_is_withheld_if_a_looser_cut_moves_it_to_another_verdict(ln_factor, looser, row):
    other = None if looser is None else 12 + looser
    (table,) = bayes_factor_tables([cell("a", 10 + ln_factor, other), cell("b", 10.0, 12.0)])
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert rows[2:4] == ["model=b reference", f"model=a {row}"]


def test_only_converged_fits_of_one_catalog_are_compared():
    cells = [cell("a", 1.0, 1.0), cell("b", 9.0, 9.0, status="unconverged")]
    table, note = bayes_factor_tables([*cells, cell("c", 5.0, 5.0, catalog="another")])
    assert "model=c" not in table
    assert table.splitlines()[3].split() == ["model=b", "NOT", "CONVERGED"]
    assert "2 different catalogs" in note


def test_the_table_says_what_else_sets_two_presets_apart():
    cells = []
    for name, preset in PRESETS.items():
        cells.append(cell(name, 1.0, 1.0))
        diagnostics = cells[-1].tree["diagnostics"]
        diagnostics["components"] = xr.DataArray(json.dumps(describe_components(preset.model)))
        diagnostics["priors"] = xr.DataArray(preset.priors.as_text())
    (table,) = bayes_factor_tables(cells)
    assert "z_max of redshift: 2.3 in power_law_peak; 1.9 in gwtc4" in table
    assert "a_1, a_2: " in table and "prior of sigma_chi: " in table
    assert "prior of lamb" not in table and "prior of alpha" not in table


def test_the_hash_follows_the_events_and_not_the_model(small_catalog):
    def catalog_hash(events, **changes):
        settings = FitSettings(
            MODEL, Priors.parse(MODEL, TRUTH | changes), VarianceCut(99), draws=100
        )
        tree = fit_population(settings, events, small_catalog[1])
        return tree["diagnostics"]["catalog_hash"].item()

    events = small_catalog[0]
    other = events.assign(mass_ratio=events["mass_ratio"] * 0.999)
    assert catalog_hash(events) == catalog_hash(events, lamb=0) != catalog_hash(other)


def test_the_looser_evidence_is_that_of_a_grid_with_four_times_the_variance(small_catalog):
    limit = Likelihood(MODEL, *small_catalog)(TRUTH).variance[0] / 4
    priors = Priors.parse(MODEL, only_free("alpha", "lamb"))
    settings = looser_settings(FitSettings(MODEL, priors, VarianceCut(limit)))
    found = looser_evidence(sample_posterior(settings, *small_catalog))
    expected, uncut = (by_quadrature(*small_catalog, x)[0] for x in (4 * limit, np.inf))
    assert float(found["ln_evidence_looser"]) == pytest.approx(expected, abs=0.1)
    assert uncut - expected > 0.3


def test_a_fit_without_an_evidence_gets_no_bayes_factor():
    (table,) = bayes_factor_tables([cell("a", np.nan, None), cell("b", 10.0, 12.0)])
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert rows[2:4] == ["model=b reference", "model=a no evidence"]
