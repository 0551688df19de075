"""Times of events and injections: their readers, and the timeline."""

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from experiments.catalogs import read_events, read_injections
from experiments.catalogs.event_table import EventTable
from experiments.catalogs.names import PERIODS
from experiments.catalogs.schema import injection_times
from experiments.catalogs.timeline import DAY_SECONDS, Timeline
from experiments.errors import InputError
from experiments.population.resampling.realizations import Segmentation, segment_catalog
from tests.support import MODEL, injection_arrays, write_hdf5

START = 1.2e9


def runs_of(rng, days, counts):
    """Times in runs whose lengths alternate in `days` with those of the breaks."""
    edges = START + DAY_SECONDS * np.cumsum([0, *days])
    spans = zip(edges[::2], edges[1::2], counts, strict=True)
    return np.concatenate([rng.uniform(start, end, count) for start, end, count in spans])


@given(st.integers(0, 10**6), st.sampled_from([2, 15, 150, 1500]))
def test_breaks_are_replaced_by_the_median_spacing(seed, count):
    times = np.sort(
        runs_of(np.random.default_rng(seed), [100, 400, 200, 31, 150], [900, 3000, 9000])
    )
    gaps = np.diff(times)
    gaps[[899, 3899]] = np.median(gaps)
    positions = np.append(0, np.cumsum(gaps))

    timeline = Timeline.of(times[::-1], break_days=7)
    assert timeline.length == pytest.approx(positions[-1], rel=1e-12)
    expected = np.minimum(positions / positions[-1] * count, count - 1).astype(int)
    np.testing.assert_array_equal(segments := timeline.segments(times, count), expected)
    edges = timeline.edges(count)
    assert ((edges[segments] <= times) & (times <= edges[segments + 1] + 1e-5)).all()


@given(st.integers(0, 10**6))
def test_chance_gaps_between_sparse_injections_are_no_breaks(seed):
    times = runs_of(np.random.default_rng(seed), [3650], [200])
    assert Timeline.of(times, break_days=7).starts.size == 1


def test_only_times_in_a_run_are_covered():
    timeline = Timeline.of(runs_of(np.random.default_rng(0), [10, 30, 10], [5000, 5000]), 7)
    days = np.array([-1, 0, 5, 10, 11, 25, 40, 50, 51])
    assert days[timeline.covers(START + DAY_SECONDS * days)].tolist() == [0, 5, 10, 40, 50]


def test_the_timeline_reaches_events_within_a_run_that_has_injections():
    rng, first, gw150914 = np.random.default_rng(0), 1126627425, 1126259462.4
    o1, o3a = rng.uniform(first, 1136649608, 5000), rng.uniform(*PERIODS["O3a"], 5000)
    timeline = Timeline.of(np.r_[first, o1, o3a], 7)
    events = np.array([gw150914, 1.13e9, 1137254000])
    longer = timeline.reaching(events)
    assert (longer.starts[0], longer.ends[0]) == (gw150914, 1137254000)
    added = first - gw150914 + 1137254000 - o1.max()
    assert longer.length == pytest.approx(timeline.length + added, abs=1e-3)
    named = xr.DataArray(events, {"event": list("abc")})
    segments = segment_catalog(Segmentation(150, 7), named, np.r_[first, o1, o3a], np.empty(0))
    assert segments["segment_start"][0] == gw150914 and segments["event_segment"][0] == 0
    # Before O1, in O2 and in O3b no injection says anything of the sensitivity.
    outside = np.array([1126000000, 1.17e9, 1.26e9])
    assert not timeline.reaching(outside).covers(outside).any()


def read_event_table(path, events):
    table = EventTable(path)
    names = list(map(table.find, events))
    return names, np.array(list(map(table.time, names)))


TABLES = [
    "row,name,gps\n0,GWa,1200000000.5\n1,GWb,1200090000\n",
    "\ufeffMy events\r\n\r\nGPS;Name;Row\r\n1200090000;GWb;1\r\n;;\r\n1200000000,5;GWa;0\r\n",
    'row,name,GPS time\n0.0,GWa,"1,200,000,000.5"\n1.0,GWb,1.200090000e9\n2.0,GWc,\n',
    "# row name geocent_time\n0  GWa  1200000000.5\n1  GWb  1200090000\n1  GWb  1200090000.1\n",
]


@pytest.mark.parametrize("events", [["0", "1"], ["GWa", "GWb"]])
@pytest.mark.parametrize("text", TABLES)
def test_event_tables_as_people_save_them(tmp_path, text, events):
    (tmp_path / "t.csv").write_text(text)
    names, times = read_event_table(tmp_path / "t.csv", events)
    assert (names, times.tolist()) == (["GWa", "GWb"], [1200000000.5, 1200090000])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,name\n0,GWa\n1,GWb\n1,GWc\n", "row 1 is called both GWb and GWc"),
        ("row,gps\n0,1200000000\n1,1200090000\n1,1300000000\n", "gives event 1 the times"),
        ("row,gps\n0,1.2E+09\n1,1.2E+09\n", "line 2: the GPS time 1.2E.09 has been rounded"),
        ("row,gps\n0,1200000000\n1,soon\n", "line 3: the GPS time is 'soon'"),
        ("row,date\n0,today\n", "no header"),
    ],
)
def test_unusable_event_tables(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_event_table(tmp_path / "t.csv", ["0", "1"])


def test_the_gwosc_list_agrees_with_the_gwtc3_table(shared):
    names, times = read_event_table(
        shared / "data/gwtc3/event_table.csv", list(map(str, range(69)))
    )
    listed = read_event_table(shared / "data/official/gwosc_event-versions.csv", names[:10])[1]
    np.testing.assert_allclose(listed, times[:10], atol=0.2)


def test_events_own_times(tmp_path):
    per_sample = START + np.array([[0, 0.01, 0.02], [7, 7.01, 7.02]])
    ones = np.ones((2, 3))
    groups = {f"{event}/{name}": ones[0] for event in "ab" for name in ("mass_1", "prior")}
    for entries, expected in [
        ({"mass_1": ones, "prior": ones, "geocent_time": per_sample}, per_sample[:, 1]),
        ({"mass_1": ones, "prior": ones, "GPS": per_sample[:, 1]}, per_sample[:, 1]),
        ({"mass_1": ones, "prior": ones, "gps": np.float32(per_sample)}, [np.nan, np.nan]),
        (groups | {"a/geocent_time": per_sample[0], "b/gps": per_sample[1, 1]}, per_sample[:, 1]),
    ]:
        catalog = read_events(write_hdf5(tmp_path / "e.h5", entries), ["mass_1"])
        np.testing.assert_array_equal(catalog["event_time"], expected)


def read_injection_times(path):
    return tuple(injection_times(read_injections(path, MODEL.columns, with_missed=True)))


def test_missed_injections_give_only_their_times(tmp_path, small_catalog):
    arrays = injection_arrays(small_catalog[1])
    with pytest.raises(InputError, match="resampling events alone"):
        read_injection_times(write_hdf5(tmp_path / "i.h5", arrays))
    times = START + np.arange(arrays["prior"].size)
    found = np.arange(times.size) % 3 == 0
    path = write_hdf5(tmp_path / "i.h5", arrays | {"found": found, "gps_time": times})
    with h5py.File(path, "r+") as file:
        file["gps_time"].attrs["note"] = "made up"
    np.testing.assert_array_equal(
        read_injections(path, MODEL.columns)["prior"], arrays["prior"][found]
    )
    np.testing.assert_equal(read_injection_times(path), (times[found], times[~found], "made up"))
    with pytest.raises(InputError, match="with_missed"):
        injection_times(read_injections(path, MODEL.columns))
    rounded = write_hdf5(tmp_path / "i.h5", arrays | {"gps_time": np.float32(times)})
    table = read_injections(rounded, MODEL.columns)
    with pytest.raises(InputError, match="gps_time is in float32"):
        injection_times(table)
