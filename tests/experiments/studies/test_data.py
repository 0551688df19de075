"""A simulation gives studies the same tables as files do."""

import numpy as np
import pytest
import xarray as xr

from experiments.catalogs import in_cosmology, schema
from experiments.catalogs.source_parameters import SPINS
from experiments.errors import InputError
from experiments.population import Model, PowerLawPeak, PowerLawRedshift
from experiments.simulation.network import START_TIME
from experiments.studies import data

MODEL = Model((PowerLawPeak(), PowerLawRedshift()))
COLUMNS = MODEL.columns


@pytest.fixture
def mock():
    """Three events in 2 years, and five injections in 10."""
    rng = np.random.default_rng(0)
    names = *COLUMNS, "prior", "weight"
    events = {
        "events": xr.Dataset(
            {name: (("event", "draw"), rng.uniform(0.1, 1, (3, 4))) for name in names},
            {"event": range(3)},
        ),
        "truth": xr.Dataset(
            {
                "geocent_time": ("event", START_TIME + np.arange(3.0)),
                "snr": ("event", [12, 20, 15]),
            },
            {"event": range(3)},
        ),
        "summary": xr.Dataset({"analysis_time": 2.0, "pe_method": "fast"}),
    }
    found = {name: rng.uniform(0.1, 1, 5) for name in (*COLUMNS, "prior", "ra")}
    found |= {"geocent_time": START_TIME + 100.0 * np.arange(5), "snr": 11.5 + np.arange(5)}
    injections = xr.Dataset(
        {name: ("injection", values) for name, values in found.items()},
        attrs={"total_generated": 100.0, "analysis_time": 10.0},
    )
    return xr.DataTree.from_dict(events), xr.DataTree.from_dict({"injections": injections})


def test_a_mock_has_times_and_statistics(mock):
    events, injections = data.as_tables(COLUMNS, *mock)
    assert set(schema.RECORDS) <= set(events) and injections.attrs["analysis_time"] == 2
    np.testing.assert_array_equal(schema.event_times(events), START_TIME + np.arange(3))
    np.testing.assert_allclose(
        schema.injection_times(injections).found - START_TIME, 20 * np.arange(5)
    )
    assert schema.detection_statistic(data.records_of(mock[0]), "snr").tolist() == [12, 20, 15]
    assert schema.detection_statistic(injections, "snr").min() == 11.5
    for table in (events, injections):
        with pytest.raises(InputError, match="a simulation has no false-alarm rates"):
            schema.detection_statistic(table, "far")


def test_a_mock_and_its_tables_are_cut_alike(mock):
    kept, found = np.array([True, False, True]), np.arange(5) > 1
    of_mock = data.selected_tables(MODEL, *mock, kept, found)
    of_tables = data.selected_tables(MODEL, *data.as_tables(COLUMNS, *mock), kept, found)
    for first, second in zip(of_mock, of_tables, strict=True):
        xr.testing.assert_identical(first, second)
    assert of_mock[0]["event"].values.tolist() == ["0", "2"]
    np.testing.assert_array_equal(
        of_mock[0]["mass_1"], mock[0]["events"]["mass_1"].values[kept].ravel()
    )


def test_a_mock_is_moved_to_the_models_parameters_and_cosmology(mock):
    plain = data.tables_for(MODEL, *mock)
    for tree, name in zip(mock, ("events", "injections"), strict=True):
        node = tree[name].to_dataset().assign_attrs(cosmology="WMAP9")
        tree[name] = node.assign(dict.fromkeys(SPINS, node["mass_ratio"]))
    everything = np.ones(3, bool), np.ones(5, bool)
    for tables in (data.tables_for(MODEL, *mock), data.selected_tables(MODEL, *mock, *everything)):
        for table, before in zip(tables, plain, strict=True):
            expected = in_cosmology(before.assign_attrs(cosmology="WMAP9"), "Planck15")
            assert "a_1" not in table and not table["redshift"].equals(before["redshift"])
            np.testing.assert_array_equal(table["redshift"], expected["redshift"])
            # The density of two isotropic cosines is 1/4.
            np.testing.assert_array_equal(table["prior"], 4 * expected["prior"])
