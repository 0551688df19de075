import h5py
import numpy as np
import pytest
import xarray as xr

from experiments.catalogs import read_events, read_injections
from experiments.errors import InputError
from tests.support import MODEL, event_arrays, injection_arrays, write_hdf5


@pytest.fixture
def events(small_catalog):
    return event_arrays(small_catalog[0])


@pytest.fixture
def injections(small_catalog):
    return injection_arrays(small_catalog[1])


def read(reader, folder, entries):
    return reader(write_hdf5(folder / "table.h5", entries), MODEL.columns)


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_round_trip(tmp_path, small_catalog, events, injections, spell):
    for reader, entries, expected in zip(
        (read_events, read_injections), (events, injections), small_catalog, strict=True
    ):
        respelled = {spell(name): values for name, values in entries.items()} | {"snr": [1.0]}
        table = read(reader, tmp_path, respelled)[list(expected)]
        # An unusable statistic is noted, and stops only the studies that need it.
        table.attrs.pop("snr_problem", None)
        xr.testing.assert_identical(table, expected)


def test_one_group_per_event_with_unequal_counts_and_weights(tmp_path, events):
    entries = {f"GW1/{name}": values[0, :30] for name, values in events.items()}
    entries |= {f"GW2/{name}": values[1, :70] for name, values in events.items()}
    catalog = read(read_events, tmp_path, entries | {"GW2/weights": np.arange(70)})
    assert catalog["sample_count"].to_series().to_dict() == {"GW1": 30, "GW2": 70}
    np.testing.assert_array_equal(catalog["weight"], np.r_[np.ones(30), np.arange(70)])
    np.testing.assert_array_equal(catalog["a_1"][30:], events["a_1"][1, :70])
    del entries["GW2/redshift"]
    with pytest.raises(InputError, match="event GW2: missing column redshift"):
        read(read_events, tmp_path, entries)


def test_injection_scalars_as_attributes(tmp_path, injections):
    scalars = {name: injections.pop(name) for name in ("total_generated", "analysis_time")}
    with h5py.File(write_hdf5(tmp_path / "found.h5", injections), "a") as file:
        file.attrs.update(scalars)
    assert read_injections(tmp_path / "found.h5", MODEL.columns).attrs == scalars


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("mass_1", np.nan),
        ("redshift", np.inf),
        ("prior", 0.0),
        ("prior", -1.0),
        ("mass_ratio", 1.2),
        ("a_2", -0.1),
        ("cos_tilt_1", 2.5),
    ],
)
def test_a_bad_value_is_located(tmp_path, events, injections, column, value):
    events[column][4, 17] = injections[column][9] = value
    events["name"] = [f"GW{row}" for row in range(12)]
    with pytest.raises(
        InputError, match=f"table.h5: {column} is {value} at sample 17 of event GW4"
    ):
        read(read_events, tmp_path, events)
    with pytest.raises(InputError, match=f"table.h5: {column} is {value} at injection 9"):
        read(read_injections, tmp_path, injections)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a_1": None}, "missing column a_1"),
        ({"prior": None}, "missing column prior"),
        ({"a_1": np.zeros((12, 399))}, r"a_1 has shape \(12, 399\)"),
        ({"a_1": np.full((12, 400), b"0.1")}, "not real numbers"),
        ({"weight": np.zeros((12, 400))}, "every weight of event 0 is zero"),
        ({"name": ["GW1"] * 12}, "GW1 is listed more than once"),
        ({"mass_1_source": np.ones((12, 400))}, "detector frame"),
    ],
)
def test_bad_event_files(tmp_path, events, change, message):
    entries = {name: values for name, values in (events | change).items() if values is not None}
    with pytest.raises(InputError, match=message):
        read(read_events, tmp_path, entries)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"total_generated": None}, "total_generated is missing"),
        ({"total_generated": 5}, "at least the"),
        ({"analysis_time": 6.3e7}, "must be in years"),
    ],
)
def test_bad_injection_files(tmp_path, injections, change, message):
    entries = {name: values for name, values in (injections | change).items() if values is not None}
    with pytest.raises(InputError, match=message):
        read(read_injections, tmp_path, entries)


def test_swapped_and_truncated_files(tmp_path, events, injections):
    with pytest.raises(InputError, match="holds injections"):
        read(read_events, tmp_path, injections)
    path = write_hdf5(tmp_path / "events.h5", events)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"events\.h5 cannot be read; it may be truncated"):
        read_events(path, MODEL.columns)


def test_a_spreadsheets_error_is_not_taken_for_a_comment(tmp_path):
    (path := tmp_path / "GW150914.csv").write_text("mass_1,prior\n30,1\n# note\n#DIV/0!,1\n31,1\n")
    with pytest.raises(InputError, match="line 4, mass_1: '#DIV/0!' is not a number"):
        read_events(path, ("mass_1",))
