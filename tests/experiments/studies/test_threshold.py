"""`study=threshold` on a user's files, and `study=calibration`, from the command line."""

import numpy as np
import pytest

import storage
from experiments.catalogs import event_catalog, injection_set
from tests.support import (
    FIXED,
    by_quadrature,
    event_arrays,
    injection_arrays,
    run_command,
    write_hdf5,
)

QUICK = [
    "study=threshold",
    "data.events=events.h5",
    "data.injections=found.h5",
    "data.event_table=fars.csv",
    "threshold.statistic=far",
    "threshold.resamplings=50",
    "sampler.effective_samples=500",
    "cut.max_variance=40",
    *FIXED,
]


@pytest.fixture(scope="module")
def data(small_catalog):
    """72 events, which is one stage too many to be fitted from the prior, with made-up FARs."""
    rng = np.random.default_rng(0)
    events = {
        k: v.reshape(72, -1)
        for k, v in event_arrays(small_catalog[0].isel(sample=np.arange(4800) % 400 < 396)).items()
    }
    found = injection_arrays(small_catalog[1])
    return events, rng.random(72), found | {"FAR": rng.random(found["prior"].size)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data):
    folder, (events, fars, found) = tmp_path_factory.mktemp("thresholds"), data
    write_hdf5(folder / "events.h5", events | {"snr": events["mass_1"]})
    write_hdf5(folder / "found.h5", found | {"snr": 11 + found["FAR"]})
    write_hdf5(
        folder / "optimal.h5", {"optimal_snr" if k == "FAR" else k: v for k, v in found.items()}
    )
    rows = (f"{row};event{row};{far}\n".replace(".", ",") for row, far in enumerate(fars))
    (folder / "fars.csv").write_text("Row;Name;FAR\n" + "".join(rows))
    return folder


def test_each_threshold_equals_quadrature_on_files_cut_by_hand(folder, data):
    result = run_command(folder, *QUICK, "threshold.levels=[0.2,1,0.8]", "name='<b>far</b>'")
    assert result.returncode == 0, result.stderr
    tasks = [commit.about["task"] for commit in storage.Store(folder / "results.zarr").commits()]
    assert tasks.count("stage_pilot") == 1
    tree, (events, fars, found) = storage.open_results(folder / "results.zarr"), data
    assert tree["posterior"]["far_threshold"].values.tolist() == [1, 0.8, 0.2]
    assert f"fits of 72 to {np.sum(fars < 0.2)} events" in result.stdout
    assert tree["catalog"]["event"].values.tolist() == [f"event{row}" for row in range(72)]
    np.testing.assert_array_equal(tree["catalog"]["passes"].sel(far_threshold=0.2), fars < 0.2)
    for far in (1, 0.8, 0.2):
        kept = {name: values[fars < far].ravel() for name, values in events.items()}
        rows = {name: found[name][found["FAR"] < far] for name in events}
        catalog = event_catalog(kept, [66] * np.sum(fars < far)), injection_set(rows, 100_000, 1.0)
        ln_evidence, means, widths = by_quadrature(*catalog, limit=40)
        fit, draws, summary = (
            tree[n].to_dataset().sel(far_threshold=far)
            for n in ("diagnostics", "posterior", "summary")
        )
        assert summary["event_count"] == np.sum(fars < far)
        assert abs(fit["ln_evidence"] - ln_evidence) < 4 * fit["ln_evidence_error"]
        ours = [float(draws[name].mean()) for name in ("alpha", "lamb", "rate")]
        assert (np.abs(ours - means) < 4 * widths / np.sqrt(400)).all()

    rates = np.quantile(tree["posterior"]["rate"], [0.05, 0.95], axis=(1, 2))
    zetas = tree["curves"]["zeta_redshift"].isel(redshift=0)
    np.testing.assert_allclose(zetas, np.ptp(rates, axis=0) / np.ptp(rates[:, 0]))
    whole = tree["thinned"]["variance_events"].sel(sample_share=1)
    np.testing.assert_allclose(
        whole, tree["sample_stats"]["variance_events"][:, 0, :256], rtol=1e-4
    )
    summary, fits = tree["summary"], tree["diagnostics"]
    assert (summary["acceptable"] == (fits["error_statistic"] <= 0.2)).all()
    assert (summary["joint_factor"] == 1).equals(summary["acceptable"])
    for node in tree.subtree:
        assert all({"long_name", "units"} <= v.attrs.keys() for v in node.data_vars.values())
    (page,) = (path.read_text() for path in folder.glob("results.zarr/reports/*/report.html"))
    assert "Run &lt;b&gt;far&lt;/b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.injections=optimal.h5"], "not every found injection has a far"),
        (["threshold.statistic=snr", "data.event_table=null"], "event 0 has no single snr"),
        (["threshold.levels=[1,1e-9]"], "no event passes the threshold 1e-09"),
    ],
)
def test_a_statistic_that_is_not_shared_stops_before_any_fit(folder, overrides, message):
    result = run_command(folder, *QUICK, "threshold.levels=[1]", *overrides, "store=bad.zarr")
    assert result.returncode == 2
    assert message in result.stderr
    assert not any("fit" in c.about["task"] for c in storage.Store(folder / "bad.zarr").commits())


def test_calibration_ranks_each_catalogs_own_truth(tmp_path):
    sizes = "calibration.catalogs=4", "catalog.size=5", "pe.samples=200", "injections.draws=200000"
    result = run_command(tmp_path, "study=calibration", *sizes, *FIXED, "report.figures=true")
    assert result.returncode == 0, result.stderr
    tree = storage.open_results(tmp_path / "results.zarr")
    assert set(tree["ranks"].data_vars) == {"alpha", "lamb"}
    truths = tree["truth"]["lamb"]
    assert np.unique(truths).size == 4 and (truths > 0).all() and (truths < 4).all()
    ranks = (tree["posterior"]["lamb"] < truths).mean(("chain", "draw"))
    np.testing.assert_allclose(tree["ranks"]["lamb"], ranks)
    assert "P-P test of 4 catalogs of 5 events with approximate PE" in result.stdout
    assert list(tmp_path.glob("results.zarr/reports/*/calibration.pdf"))
