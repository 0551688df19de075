"""Populations in effective spins, and tables of mergers."""

import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy import stats
from scipy.integrate import quad

from experiments.errors import InputError
from experiments.models.components import COMPONENTS
from experiments.population import Model, PowerLawPeak, PowerLawRedshift
from experiments.simulation.detection import Campaign, DetectionRule
from experiments.simulation.population_table import TablePopulation, read_mergers
from experiments.simulation.sources import Population
from experiments.simulation.spins import draw_missing_spins
from orchestrator import InputFile
from tests.support import TRUTH, write_hdf5


def effective_spins(ratio, a_1, a_2, cos_tilt_1, cos_tilt_2):
    weight = ratio * (4 * ratio + 3) / (4 + 3 * ratio)
    in_plane = a_1 * np.sqrt(1 - cos_tilt_1**2), weight * a_2 * np.sqrt(1 - cos_tilt_2**2)
    chi_eff = (a_1 * cos_tilt_1 + ratio * a_2 * cos_tilt_2) / (1 + ratio)
    return {"chi_eff": chi_eff, "chi_p": np.maximum(*in_plane)}


@pytest.mark.parametrize("names", [["chi_eff"], ["chi_eff", "chi_p"]])
def test_isotropic_spins_drawn_again_from_their_effective_spins_stay_isotropic(names):
    rng = np.random.default_rng(0)
    ratio = rng.uniform(0.1, 1, 10_000)
    first = [*rng.random((2, ratio.size)), *rng.uniform(-1, 1, (2, ratio.size))]
    given = {name: effective_spins(ratio, *first)[name] for name in names}
    again = draw_missing_spins(rng, {"mass_ratio": ratio, **given})
    for name in names:
        np.testing.assert_allclose(effective_spins(ratio, **again)[name], given[name], atol=1e-6)
    for name, values in again.items():
        uniform = values if name.startswith("a_") else (values + 1) / 2
        assert stats.kstest(uniform, "uniform").pvalue > 0.003
    assert np.abs(np.corrcoef(list(again.values())) - np.eye(4)).max() < 0.035


def test_the_density_of_effective_spins_counts_impossible_pairs_as_missed(instrument, monkeypatch):
    monkeypatch.setattr("experiments.simulation.detection.CHUNK", 4000)
    spins = {"mu_chi_eff": 0.4, "sigma_chi_eff": 0.4, "mu_chi_p": 0.6, "sigma_chi_p": 0.3}
    others = (PowerLawPeak(), PowerLawRedshift())
    model = Model((*others, COMPONENTS["gaussian_chi_eff_chi_p"]()))
    population = Population(model, TRUTH | spins | {"spin_covariance": 0.0}, 1)
    isotropic = Population(Model(others), TRUTH, 1)
    drawn = population.draw(np.random.default_rng(0), 4000)
    possible = ~np.isnan(drawn["a_1"])
    assert 0.6 < possible.mean() < 0.95
    # Weighted by the ratio of the densities, the draws give an isotropic population's share of
    # a region in which that ratio is bounded.
    kept = {name: column[possible] for name, column in drawn.items()}
    inside = (kept["a_1"] > 0.4) & (kept["a_1"] < 0.8) & (kept["cos_tilt_1"] > 0)
    weights = inside * isotropic.density(kept) / population.density(kept)
    assert weights.sum() / 4000 == pytest.approx(0.4 * 0.5, rel=0.1)

    found, counts = Campaign(population, DetectionRule(), "catalog", 0).search(instrument, 0, 4000)
    assert (counts["drawn"], counts["waveform_failures"]) == (4000, 0)
    assert found["a_1"].size > 0 and np.isfinite(found["a_1"]).all()


def test_a_table_is_drawn_by_its_weights_whatever_its_spelling(tmp_path):
    rows = "M1_source;m2_source;Z;a1;a2;Weights\n30;15;0.5;0.1;0.2;3\n10;20;1.5;0.3;0.4;1\n"
    (tmp_path / "mergers.csv").write_text(rows + "9;9;4;0;0;0\n")
    population = TablePopulation(InputFile.at(tmp_path / "mergers.csv"), "Planck15", 2)
    drawn = population.draw(np.random.default_rng(0), 4000)
    columns = np.column_stack([drawn[name] for name in ("mass_1", "mass_ratio", "a_1", "a_2")])
    distinct, counts = np.unique(columns, axis=0, return_counts=True)
    np.testing.assert_allclose(distinct, [[20, 0.5, 0.4, 0.3], [30, 0.5, 0.1, 0.2]])
    assert counts[0] / 4000 == pytest.approx(0.25, abs=0.025)
    assert stats.kstest(drawn["cos_tilt_1"], "uniform", (-1, 2)).pvalue > 0.01
    volume = quad(lambda z: Planck15.differential_comoving_volume(z).value / (1 + z), 0, 1.5)[0]
    assert population.mergers_per_unit_rate() == pytest.approx(2 * 4e-9 * np.pi * volume, rel=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"redshift": None}, "missing column redshift"),
        ({"weight": [0.0, 0.0]}, "no row with a weight above zero"),
        ({"weight": [1.0, -1.0]}, "weight is -1.0 in row 1"),
        ({"a_1": [0.5, 1.5]}, "a_1 is 1.5 in row 1"),
        ({"a_1": [0.5, 0.5], "chi_eff": [0.1, 0.1]}, "it has a_1, chi_eff"),
        ({"a_1": [0.5, 0.5], "mass_ratio": [0.5, 2.0]}, "needs both a_1 and a_2"),
    ],
)
def test_an_unusable_table_is_refused(tmp_path, changes, message):
    columns = {"mass_1": [30.0, 10.0], "mass_ratio": [0.5, 1.0], "redshift": [0.2, 1.0]} | changes
    given = {name: values for name, values in columns.items() if values is not None}
    with pytest.raises(InputError, match=f"mergers.h5: .*{message}"):
        read_mergers(write_hdf5(tmp_path / "mergers.h5", given))
