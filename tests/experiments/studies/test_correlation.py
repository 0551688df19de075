"""`study=correlation` from the command line."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special

import storage
from experiments.config import Config
from experiments.studies.correlation.settings import CorrelationConfig
from experiments.studies.correlation.study import plan
from tests.support import run_command


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("correlation")
    result = run_command(folder, "study=correlation", "name=paper", "report.figures=true")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def summary(folder):
    return storage.open_results(folder / "results.zarr", "paper")["summary"].to_dataset().load()


def test_the_reference_comes_out_within_monte_carlo_error(shared, folder, summary):
    catalogs = storage.open_results(folder / "results.zarr", "paper")["catalogs"]
    for row in pd.read_csv(shared / "reference/correlation.csv").itertuples():
        label = f"N={row.catalog_size} sigma_pe={row.sigma_pe:g} rho_pe={row.rho_pe:g}"
        label += f" phi={row.phi:g}" * bool(row.phi)
        ours = summary.sel(configuration=label)
        # The reference has twice as many catalogs, and is rounded.
        error = np.sqrt(1.5) * ours["false_positive_rate_error"]
        assert (
            abs(ours["false_positive_rate"] - row.false_positive_percent / 100) < 3.5 * error + 5e-5
        )
        for name, share, expected, rounding in [
            ("rho", 0.05, row.rho_5, 5e-4),
            ("rho", 0.5, row.rho_50, 5e-4),
            ("rho", 0.95, row.rho_95, 5e-4),
            ("sigma_rho", 0.5, row.sigma_rho_50, 5e-5),
        ]:
            reach = 3.5 * np.sqrt(1.5 * share * (1 - share) / 2e5)
            values = catalogs[name].sel(configuration=label).values
            low, high = np.nanquantile(values, [share - reach, share + reach])
            assert low - rounding < expected < high + rounding, (label, name, share)
            assert low < ours[name].sel(quantile=share) < high


def test_biases_and_populations_give_the_stated_rates(summary):
    fixed = summary.isel(configuration=(summary["phi"] > 0) & (summary["phi_width"] == 0))
    # The product of two unit normals has the density K0(|x|) / pi.
    exact = [
        2 / np.pi * integrate.quad(special.k0, 0.1645 / phi, np.inf)[0]
        for phi in fixed["phi"].values
    ]
    np.testing.assert_allclose(fixed["significant_bias_fraction"], exact, atol=5e-4)
    np.testing.assert_allclose(exact[:5], [0.074, 0.198, 0.363, 0.529, 0.669], atol=1e-3)
    for case, rate in {
        "phi=N(0,0.5)": 0.395,
        "phi=|N(0,0.5)|": 0.406,
        "phi=N(0.5,0.5)": 0.676,
        "exponential_power=0.2": 0.096,
        "exponential_power=200": 0.122,
        "skew_normal=10": 0.122,
    }.items():
        ours = summary.sel(configuration=f"N=50 sigma_pe=0.1 rho_pe=0.9 {case}")
        assert (
            abs(ours["false_positive_rate"] - rate) < 5 * ours["false_positive_rate_error"] + 5e-4
        )
    noisy = summary.sel(configuration="N=50 sigma_pe=0.9 rho_pe=0.9")
    assert noisy["nonpositive_variance"] / 2e5 == pytest.approx(0.0008, abs=3e-4)
    assert noisy["rho_beyond_one"] / 2e5 == pytest.approx(0.022, abs=0.0015)


def test_the_papers_figures_are_drawn(folder):
    names = {path.stem for path in folder.glob("results.zarr/reports/*/*.pdf")}
    assert {"noise", "fixed_bias", "random_bias", "populations"} <= names


def test_single_cases_sweep_and_a_users_bias_is_part_of_the_key(folder, summary):
    (folder / "my bias.py").write_text(
        "def shift(a, b, phi):\n    return phi * a * b, phi * a * b\n"
    )
    single = ["study=correlation", "correlation.case=single", "correlation.bias='my bias.py:shift'"]
    single += ["correlation.catalogs=200500", "correlation.catalog_size=50"]
    result = run_command(
        folder, "-m", *single, "correlation.phi=0,0.5", "correlation.rho_true=0,0.4"
    )
    assert result.returncode == 0, result.stderr
    tree = storage.open_results(folder / "results.zarr")
    assert tree["catalogs"]["r"].sizes == {
        "correlation.phi": 2,
        "correlation.rho_true": 2,
        "catalog": 200_500,
    }
    swept = tree["summary"].to_dataset().sel({"correlation.phi": 0.5})
    built_in = summary["false_positive_rate"].sel(
        configuration="N=50 sigma_pe=0.1 rho_pe=0.9 phi=0.5"
    )
    assert swept["false_positive_rate"][0] == pytest.approx(float(built_in), abs=1e-3)
    assert np.isnan(swept["required_catalog_size"][0])
    assert (swept["required_catalog_size"][1] < 50) == (swept["detection_rate"][1] > 0.9)

    (folder / "my bias.py").write_text("def shift(a, b, phi):\n    return 0, 0\n")
    assert run_command(folder, *single, "correlation.phi=0.5").returncode == 0
    rate = storage.open_results(folder / "results.zarr")["summary"]["false_positive_rate"]
    assert rate == pytest.approx(0.1225, abs=0.003)


def test_a_module_that_a_bias_imports_is_part_of_the_key(tmp_path):
    (tmp_path / "bias.py").write_text(
        "from bias_size import SIZE\ndef shift(a, b, phi):\n    return SIZE * a * b, SIZE * a * b\n"
    )
    options = CorrelationConfig(bias=f"{tmp_path}/bias.py:shift", catalogs=500)
    keys, medians = [], []
    for size in (0, 0.5):
        (tmp_path / "bias_size.py").write_text(f"SIZE = {size}")
        [shard] = plan(Config(correlation=options)).inputs
        keys.append(shard.key)
        medians.append(np.median(shard.type.function(shard.config)["estimates"][0, 0]))
    assert keys[0] != keys[1]
    assert medians == pytest.approx([0, 0.187], abs=0.03)


def test_an_impossible_setting_makes_no_store(tmp_path):
    result = run_command(tmp_path, "study=correlation", "correlation.rho_pe=1")
    assert result.returncode == 2
    assert "correlation.rho_pe must lie strictly between -1 and 1" in result.stderr
    assert not list(tmp_path.iterdir())
