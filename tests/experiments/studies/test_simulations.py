"""The simulating studies, through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import storage
from experiments.errors import InputError
from experiments.simulation.network import START_TIME
from experiments.simulation.sources import YEAR_SECONDS
from experiments.simulation.strain import event_segment
from experiments.studies.common.mocks.stored_catalog import StoredPlan
from tests.experiments.studies.test_truth import config_of
from tests.simulated import DRAW_MODEL, DRAW_POINT
from tests.support import FIXED, TRUTH, run_command


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("simulations")


def run(folder, *arguments):
    result = run_command(folder, *arguments)
    assert result.returncode == 0, result.stderr
    return storage.open_results(folder / "results.zarr"), result


def test_more_draws_compute_only_the_new_shards(folder):
    fewer, _ = run(folder, "study=injections", "injections.draws=1000000", "report.figures=true")
    more, result = run(folder, "study=injections", "injections.draws=1100000")
    # The new shard, the join and the gather.
    assert "2 cached, 3 computed" in result.stderr
    found = more["injections"].to_dataset()
    for name, column in fewer["injections"].data_vars.items():
        np.testing.assert_array_equal(column, found[name][: column.size])
    assert found.attrs == {
        "total_generated": 1_100_000,
        "analysis_time": 10,
        "cosmology": "Planck15",
    }
    assert found.sizes["injection"] == more["summary"]["found"]
    assert found["snr"].min() > 11
    np.testing.assert_allclose(found["prior"], DRAW_MODEL.density(found, DRAW_POINT), rtol=1e-12)
    years = (found["geocent_time"] - START_TIME) / YEAR_SECONDS
    assert 0 < years.min() < 0.01 < 9.99 < years.max() < 10


def test_catalogs_by_time_and_by_size(folder):
    quick = "study=pe", "pe=approximate", "catalog.years=0.25", "pe.samples=20"
    by_time, _ = run(folder, *quick)
    count = by_time["truth"].sizes["event"]
    assert abs(count - 1927 / 40) < 3 * np.sqrt(1927 / 40)
    assert by_time["summary"]["true_rate"] == 15.4

    by_size, _ = run(folder, *quick, f"catalog.size={count}")
    assert by_size["events"].identical(by_time["events"])
    assert float(by_size["summary"]["true_rate"]) == pytest.approx(15.4, rel=0.1)
    assert by_size["events"]["weight"].sizes == {"event": count, "draw": 20}
    assert by_size["summary"]["pe_method"] == "approximate"


def test_a_mock_keeps_its_rate_and_its_truth_passes_the_cut(folder):
    point = [f"model.priors.{name}={value}" for name, value in TRUTH.items()]
    quick = "study=fit", "catalog.size=30", "catalog.rate=100", "pe.samples=300", *point
    refused = run_command(folder, *quick, "injections.draws=5000")
    assert refused.returncode == 2
    assert re.search("excludes the true population.*injections.draws from 5000", refused.stderr)

    tree, result = run(folder, *quick, "injections.draws=200000", "cut.max_variance=4")
    assert "30 events with approximate PE" in result.stdout
    assert tree["summary"]["true_rate"] == 100
    # With the population's shape fixed, only counting noise is left in the rate.
    assert float(tree["posterior"]["rate"].mean()) == pytest.approx(100, rel=3 / np.sqrt(30))

    run_command(folder, "study=export")
    (path,) = folder.glob("exports/*/fit_mock_approximate_pe_result.json")
    assert "PE was approximate" in json.loads(path.read_text())["meta_data"]["caveats"][0]


def test_events_are_analysed_on_their_own_strain(folder):
    quick = "study=pe", "pe=fast", "catalog.size=2", "pe.samples=200", "report.events=1"
    tree, result = run(folder, *quick)
    assert tree["summary"]["pe_method"] == "fast"
    assert (tree["diagnostics"]["effective_samples"] >= 200).all()
    events, truth = tree["events"].to_dataset(), tree["truth"].to_dataset()
    assert events["prior"].sizes == {"event": 2, "draw": 300}
    # At the truth, ln L follows from the noise that selected the event; the best sample is near it.
    assert (np.abs(events["ln_likelihood"].max("draw") - truth["snr"] ** 2 / 2) < 10).all()
    assert ((tree["ranks"]["mass_1"] > 0) & (tree["ranks"]["mass_1"] < 1)).all()
    # The events were moved into the observing time, with their posteriors and the same signals.
    years = (truth["geocent_time"] - START_TIME) / YEAR_SECONDS
    assert (years < tree["summary"]["analysis_time"]).all() and years.max() < 0.1
    assert (np.abs(events["geocent_time"] - truth["geocent_time"]) < 0.2).all()
    snr = np.linalg.norm(event_segment(tree, 1).matched_filter()[1])
    assert snr == pytest.approx(float(truth["snr"][1]), rel=1e-3)
    figures = Path(re.search("Figures are in (.*)", result.stdout)[1])
    assert {path.name for path in figures.glob("*.pdf")} == {"pp.pdf", "event_0.pdf"}

    fit = run_command(
        folder,
        "study=fit",
        *quick[1:],
        "model=threshold_paper",
        "catalog.size=3",
        "pe.max_calls=1",
        "injections.draws=1000",
    )
    assert fit.returncode == 1
    assert "event 2: not converged" in fit.stderr
    assert "xarray.open_datatree" not in fit.stdout


def test_noise_files(folder, shared):
    curves = shared / "data/noise_curves"
    files = [
        f"detectors.ligo={curves}/aligo_O4low.txt",
        f"detectors.virgo={curves}/avirgo_O4high_NEW.txt",
    ]
    command = ["study=injections", "injections.draws=300000", "detectors=o4_files", *files]
    tree, _ = run(folder, *command)
    assert float(tree["summary"]["found_fraction"]) == pytest.approx(0.0162, rel=0.053)
    mistaken = run_command(folder, *command, "detectors.source=psd")
    assert mistaken.returncode == 2
    assert "aligo_O4low.txt is read with detectors.source=psd" in mistaken.stderr


def test_a_stored_mock_is_the_data_of_another_command(tmp_path):
    mock = ["model=power_law_peak", "catalog.size=5", "pe.samples=100", "injections.draws=50000"]
    fit = ["study=fit", "sampler.effective_samples=100", "cut.max_variance=100", *FIXED]
    first, _ = run(tmp_path, *fit, *mock, "name=mock")
    assert float(first["truth"]["alpha"]) == TRUTH["alpha"] and first["truth"].sizes["event"] == 5
    result = run_command(tmp_path, *fit, "data.run=mock", "data.store=results.zarr", "store=other")
    assert result.returncode == 0, result.stderr
    again = storage.open_results(tmp_path / "other")
    for node in ("posterior", "truth"):
        assert again[node].to_dataset().equals(first[node].to_dataset())

    run(tmp_path, "study=injections", mock[0], mock[-1], "snr.threshold=12", "name=louder")
    for overrides, message in (
        (["data.run=mock", "data.injections_run=louder"], r"not selected alike.* 11\.0 and 12\.0"),
        (["data.run=louder"], "has no mock events"),
    ):
        config = config_of(*fit, *overrides, f"store={tmp_path}/results.zarr")
        with pytest.raises(InputError, match=message):
            StoredPlan.of(config)
