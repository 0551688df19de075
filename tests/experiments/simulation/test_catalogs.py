from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from astropy.cosmology import Planck15
from scipy import stats

from experiments.catalogs.cosmology import cosmology_named
from experiments.simulation.strain import event_segment
from experiments.simulation.tables import search_shard, truth_table
from tests.simulated import campaign, posterior_of, pp_test


@pytest.mark.parametrize("rule", [{}, {"statistic": "real"}, {"kind": "strain"}])
def test_rebuilt_strain_is_white_and_holds_the_stored_snr(instrument, rule):
    observed = campaign({"lamb": -10}, **rule)
    shard = search_shard(observed, instrument, 0, 60)
    truth = truth_table(observed, [shard], instrument.network.names, 4)
    catalog = xr.DataTree.from_dict({"truth": truth, "instrument": instrument.to_dataset()})
    whitened = []
    for event in range(4):
        segment = event_segment(catalog, event)
        snr = observed.rule.observed(segment.matched_filter()[1][None])[0]
        assert snr == pytest.approx(float(truth["snr"][event]), rel=1e-3)
        whitened.append(segment.noise * np.sqrt(4 / segment.duration / segment.psds))
    values = np.concatenate([part.view(float).ravel() for part in whitened])
    assert stats.kstest(values, "norm").pvalue > 0.01
    assert abs(np.mean(values[2:] * values[:-2])) < 4 / np.sqrt(values.size)
    for third in np.array_split(whitened[0], 3, axis=1):
        assert np.mean(np.abs(third) ** 2) == pytest.approx(2, rel=0.04)


@pytest.mark.parametrize("changes", [{}, {"beta": 15}], ids=["paper", "near equal mass"])
def test_approximate_pe_passes_a_pp_test_that_narrowed_posteriors_fail(instrument, changes):
    exact, narrowed = pp_test(instrument, campaign(changes, seed=1), events=150, samples=1000)
    assert min(exact) > 0.01
    assert max(narrowed) < 0.01


def test_widths_scale_with_the_snr_and_ignore_the_threshold(instrument):
    observed = campaign()
    found, _ = observed.search(instrument, 0, 1000)

    def width(snr, source_campaign=observed):
        loud = found | {"snr": np.full_like(found["snr"], snr)}
        drawn = posterior_of(instrument, source_campaign, loud, 0, 2000)
        ratio = drawn["mass_ratio"]
        chirp = drawn["mass_1"] * (1 + drawn["redshift"]) * ratio**0.6 / (1 + ratio) ** 0.2
        return np.log(chirp).std()

    assert width(15) / width(60) == pytest.approx(4, rel=1e-3)
    assert width(15) == width(15, replace(observed, rule=replace(observed.rule, threshold=14)))


def test_distances_are_astropys():
    redshift, cosmology = np.geomspace(1e-4, 90, 50), cosmology_named("Planck15")
    distance = Planck15.luminosity_distance(redshift).value
    np.testing.assert_allclose(cosmology.luminosity_distance(redshift), distance, rtol=1e-8)
    np.testing.assert_allclose(cosmology.redshift(distance), redshift, rtol=1e-8)
    hubble = (Planck15.hubble_distance / Planck15.efunc(redshift)).value
    slope = distance / (1 + redshift) + (1 + redshift) * hubble
    np.testing.assert_allclose(cosmology.distance_slope(redshift), slope, rtol=1e-6)
