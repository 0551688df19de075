"""Every event that is given is used, or named with the reason. The tasks run in this process."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from experiments.catalogs import read_events, read_injections
from experiments.config.data import DataConfig
from experiments.errors import InputError
from experiments.population import Likelihood
from experiments.population.thresholds.selection import Thresholds, loudness_of
from experiments.studies.common.files.plan import FilePlan
from experiments.studies.threshold import tasks as thresholding
from tests import official
from tests.experiments.studies.test_file_plan import add_event, computed
from tests.support import MODEL, write_hdf5

FIRST, SECOND, THIRD = NAMES = [f"GW20010{day}_000000" for day in "123"]


def sources(seed, rows=8, **others):
    values = np.random.default_rng(seed).uniform(0.1, 1, (rows, 8))
    return pd.DataFrame(values, columns=[*MODEL.columns, "prior"]).assign(**others)


def write_injections(**others):
    sources(99, 60, total_generated=1e4, analysis_time=1, **others).to_csv("found.csv")


def write_table(**columns):
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    return {"event_table": "table.csv"}


def write_stack(count, **others):
    arrays = {k: v.to_numpy().reshape(count, -1) for k, v in sources(0, 8 * count).items()}
    return {"events": str(write_hdf5("stack.h5", arrays | others))}


def planned(**settings):
    data = DataConfig(**{"events": "events", "injections": "found.csv"} | settings)
    return FilePlan.of(data, MODEL.columns, "Planck15")


def outcome(**settings):
    catalog = computed(planned(**settings).events)
    return catalog["event"].values.tolist(), json.loads(catalog.attrs["left_out"])


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (events := tmp_path / "events").mkdir()
    for seed, name in enumerate(NAMES):
        sources(seed).to_csv(events / f"{name}.csv")
    write_injections(far=1e-3, snr=np.linspace(8, 20, 60))
    return events


def test_the_table_names_the_rows_of_gwtc3(shared, gwtc3):
    files = {"events": "events.h5", "injections": "injections.h5", "event_table": "event_table.csv"}
    files = {key: str(shared / "data/gwtc3" / name) for key, name in files.items()}
    table = pd.read_csv(files["event_table"])
    assert outcome(**files) == (list(table["name"]), {})
    catalog = computed(planned(**files, exclude=["GW190521"]).events)
    kept = table[table["name"] != "GW190521"]
    assert catalog["event"].values.tolist() == list(kept["name"]) and len(kept) == 68
    assert json.loads(catalog.attrs["left_out"]) == {"GW190521": "excluded"}
    np.testing.assert_array_equal(catalog["event_time"], kept["gps"])
    masses = gwtc3[0]["mass_1"].values.reshape(69, -1)[kept["row"]]
    np.testing.assert_array_equal(catalog["mass_1"], masses.ravel())


def test_rows_are_named_or_refused():
    stack = write_stack(2)
    table = write_table(row=[1, 0, 2], name=list("bac"))
    absent = {"c": "in the event table, but not in the file of events"}
    assert outcome(**stack, **table, exclude=["0"]) == (["b"], absent | {"a": "excluded"})
    with pytest.raises(InputError, match="they have no names"):
        planned(**stack, exclude=["GW190521"])
    for columns in ({"name": list("ab")}, {"row": [1, 2]}):
        with pytest.raises(InputError, match=r"lacks event 0.*needs a row column"):
            planned(**stack, **write_table(**columns, gps=1.2e9))
    with pytest.raises(InputError, match="more than once"):
        outcome(**stack, **write_table(row=[0, 1], name=["GW190521", "GW190521_030229"]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude": ["GW200102"]}, f"data.exclude names GW200102.*did you mean {SECOND}"),
        ({"include": ["GW200102_000001"], "listed": [FIRST]}, "data.include names GW200102_000001"),
        ({"listed": [FIRST, "GW200109_000000"]}, "not in the files of events.*GW200109_000000"),
        ({"include": [FIRST]}, "nothing selects"),
        ({"include": [FIRST], "max_far": 1}, "nothing selects"),
        ({"include": [FIRST], "exclude": [FIRST], "listed": NAMES}, "in both"),
        ({"exclude": NAMES}, "no event passes"),
        ({"listed_far": 1}, "set both"),
        ({"labels": ["C01:Mixed"]}, "data.labels applies to PE results"),
        ({"unknown_prior": "flat"}, "data.unknown_prior applies to PE results"),
        ({"prior_of": {FIRST: "flat"}}, "data.prior_of applies to PE results"),
    ],
)
def test_a_setting_that_applies_to_nothing_stops_the_plan(settings, message):
    with pytest.raises(InputError, match=message):
        planned(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": ["C01:Mixd"]}, "data.labels applies to no event: .* C01:Mixed"),
        ({"unknown_prior": "flat"}, "data.unknown_prior applies to no event"),
        ({"label_of": {FIRST: "C01:Mixed"}}, "not among the PE results"),
        ({"prior_of": {"GW190521": "flat", "GW190521_030229": "flat"}}, "one event twice"),
    ],
)
def test_so_does_one_for_pe_results(events, settings, message):
    add_event(events, "GW190521")
    with pytest.raises(InputError, match=message):
        outcome(**settings)


@pytest.mark.parametrize("source", ["files", "rows", "stack", "table"])
@pytest.mark.parametrize(
    ("column", "values", "rule", "reason"),
    [
        ("snr", [12, 11.5, 30], {"min_snr": 11.5}, "SNR not above 11.5"),
        ("far", [0.1, 2, 0], {"max_far": 0.5}, "FAR not below 0.5 a year"),
        ("ifar", [10, 0.5, np.inf], {"max_far": 0.5}, "FAR not below 0.5 a year"),
    ],
)
def test_one_rule_cuts_events_and_injections(events, source, column, values, rule, reason):
    write_injections(far=np.tile([0.1, 0.9, 0.9], 20), snr=np.tile([12, 11, 11], 20))
    parts = [sources(n, **{column: value}) for n, value in enumerate(values)]
    settings = dict(rule)
    if source == "files":
        for name, part in zip(NAMES, parts, strict=True):
            part.to_csv(events / f"{name}.csv")
    elif source == "rows":
        pd.concat(parts).assign(event_name=np.repeat(NAMES, 8)).to_csv("rows.csv")
        settings["events"] = "rows.csv"
    elif source == "stack":
        settings |= write_stack(3, name=NAMES, **{column: values})
    else:
        settings |= write_table(name=NAMES, **{column: values})
    assert outcome(**settings) == ([FIRST, THIRD], {SECOND: reason})
    assert computed(planned(**settings).injections).sizes["injection"] == 20
    assert outcome(**settings, include=[SECOND]) == (NAMES, {})


def test_an_event_that_the_rule_cannot_judge_is_refused(events):
    table = write_table(name=NAMES[:2], far=1e-3)
    for listed in ({}, {"listed": NAMES, "listed_far": 1}):
        with pytest.raises(InputError, match=f"have none in .*table.csv.*: {THIRD}"):
            planned(**table, max_far=0.5, **listed)
    sources(2, far=0.7).to_csv(events / f"{THIRD}.csv")
    assert outcome(**table, max_far=0.5)[0] == NAMES[:2]
    with pytest.raises(InputError, match=f"have none in their files: {FIRST}, {SECOND}"):
        outcome(max_far=1)
    with pytest.raises(InputError, match=r"cut on their SNR.*: 0, 1\. Give each one value"):
        outcome(**write_stack(2, snr=np.arange(16).reshape(2, 8)), min_snr=10)
    # Every injection has a FAR, so an SNR is no substitute.
    with pytest.raises(InputError, match=f"cut on their FAR.*: {THIRD}"):
        table = write_table(name=NAMES, far=[0.1, 0.1, None], snr=12)
        outcome(**write_stack(3, name=NAMES), **table, max_far=1)
    write_injections(snr=12)
    with pytest.raises(InputError, match="would cut the events alone"):
        planned(max_far=1, min_snr=10)


def test_a_folder_gives_each_event_once_and_names_what_it_cannot_use(events, tmp_path):
    for folder in (".ipynb_checkpoints", "results.zarr"):
        (events / folder).mkdir()
        shutil.copy(events / f"{FIRST}.csv", events / folder / "copy.csv")
    (tmp_path / "more").mkdir()
    (events / "linked").symlink_to(tmp_path / "more")
    for seed, name in enumerate(["linked/a.dat", "b.txt", "c.csv.gz", f"{FIRST}.dat"], 5):
        sources(seed).to_csv(events / name, sep=" ", index=False)
    for name in ("README.txt", f"{SECOND}_psd.dat", "GW200104_000000.pkl", "d.npz"):
        (events / name).write_text("1 2\n")
    assert outcome() == (
        ["a", "b", "c", *NAMES],
        {
            f"{FIRST}.dat": "another file holds this event",
            "GW200104_000000.pkl": "not in a format that is read",
            "d.npz": "not in a format that is read",
        },
    )
    sources(1)[::-1].astype("float32").to_csv(events / "event4 (1).csv")
    with pytest.raises(InputError, match="have the same samples") as caught:
        outcome()
    assert SECOND in str(caught.value) and "event4 (1)" in str(caught.value)


def test_a_file_that_is_left_out_is_not_read_and_rereads_no_other(events):
    before = planned().events.inputs
    (events / "GW200105_000000.h5").write_text("damaged")
    with pytest.raises(InputError, match="truncated"):
        planned()
    assert outcome(listed=NAMES) == (NAMES, {"GW200105_000000": "not on the preset's list"})
    after = planned(exclude=["GW200105_000000"]).events.inputs
    assert [task.key for task in after] == [task.key for task in before]


def test_a_link_gives_the_name_and_the_prior(events, tmp_path):
    blob = add_event(tmp_path, "x").rename(tmp_path / "3fa9c1")
    for ending, prior in (("nocosmo", "euclidean"), ("cosmo", "comoving+Planck15_LAL")):
        (link := tmp_path / f"GW170608_{ending}.h5").symlink_to(blob)
        catalog = computed(planned(events=str(link)).events)
        assert (catalog["event"].item(), catalog["pe_prior"].item()) == ("GW170608", prior)


def test_events_must_lie_where_timed_injections_do(events):
    sources(7).to_csv(events / "GW150914.csv")
    write_injections(geocent_time=np.linspace(1.24e9, 1.265e9, 60))
    with pytest.raises(InputError, match=r"outside the injections' span.*exclude=\[GW150914\]"):
        planned()
    assert outcome(exclude=["GW150914"])[0] == NAMES
    write_injections(geocent_time=np.linspace(1.24e9, 1.25e9, 60))
    with pytest.raises(InputError, match=f"event {FIRST} is at GPS 1261872018"):
        planned(exclude=["GW150914"])
    # A mock's times, in no observing run.
    write_injections(geocent_time=np.linspace(1.2e9, 1.21e9, 60))
    with pytest.raises(InputError, match="event 1 is at GPS 1230000000"):
        outcome(**write_stack(2, gps=[1.205e9, 1.23e9]))


def test_fixed_spins_stop_a_model_of_spins(events):
    sources(0, a_1=0, a_2=0).to_csv(events / f"{FIRST}.csv")
    with pytest.raises(InputError, match=f"the spins of event {FIRST} were fixed"):
        outcome()
    # A notebook reads the files itself.
    catalog = read_events(events / f"{FIRST}.csv", MODEL.columns)
    with pytest.raises(InputError, match=f"the spins of event {FIRST} were fixed"):
        Likelihood(MODEL, catalog, read_injections("found.csv", MODEL.columns))


def test_an_excluded_event_may_be_a_copy_or_have_fixed_spins():
    rows = [sources(0), sources(0), sources(1, a_1=0, a_2=0), sources(2)]
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    stack = str(write_hdf5("stack.h5", arrays))
    assert outcome(events=stack, exclude=["1", "2"])[0] == ["0", "3"]
    for excluded, message in (("1", "were fixed"), ("2", "same samples")):
        with pytest.raises(InputError, match=message):
            outcome(events=stack, exclude=[excluded])


def test_an_unreadable_member_of_a_series_is_named(events):
    sources(5).to_csv(events / "event1.csv")
    for name in ("event2.txt", "event3.csv.part", "event1.log"):
        (events / name).touch()
    (events / "O3").symlink_to(events / "absent")
    assert outcome()[1].keys() == {"event2.txt", "event3.csv.part", "O3"}


def test_an_snr_beside_a_far_cuts_both_or_is_refused(events):
    with pytest.raises(InputError, match="min_snr applies only where no FAR is recorded"):
        planned(max_far=1, min_snr=14)
    far, snr = np.tile([0.001, 0.5, 2, 2, 2], 20), np.tile([0, 0, 0, 9, 25], 20)
    official.write_injections("found.hdf", "polar", 100, far, snr)
    sources(7).to_csv(events / "GW150914.csv")
    rule = {"injections": "found.hdf", "max_far": 1}
    table = write_table(name=["GW150914", *NAMES], far=0.001, snr=9.5)
    assert len(outcome(**rule, **table, min_snr=10)[0]) == 4
    names, left_out = outcome(**rule, **table, min_snr=20)
    assert names == NAMES and left_out["GW150914"].startswith("SNR not above 20")
    with pytest.raises(InputError, match="Give GW150914 a time and an SNR"):
        outcome(**rule, min_snr=20, listed=["GW150914", *NAMES], listed_far=1)


def test_a_far_threshold_holds_the_snr_rule_of_a_cumulative_release(events):
    far, snr = np.tile([0.001, 0.5, 2, 2, 2], 20), np.tile([0, 0, 0, 9, 11], 20)
    official.write_injections("found.hdf", "polar", 100, far, snr)
    sources(7).to_csv(events / "GW150914.csv")
    table = write_table(name=["GW150914", *NAMES], far=[None, 0.001, 0.05, 0.5], snr=24)
    rule = {"injections": "found.hdf", "max_far": 1, "min_snr": 10} | table
    plan = planned(**rule)
    catalog = computed(plan.events)
    loud = loudness_of(catalog, "far"), loudness_of(computed(plan.injections), "far")
    assert computed(plan.injections)["selected_by_snr"].sum() == 20
    thresholds = Thresholds.parse("far", [0.1, 0.01])
    for value, level in zip(thresholds.values, thresholds.levels, strict=True):
        alone = planned(**rule | {"max_far": value})
        names = computed(alone.events)["event"].values.tolist()
        assert catalog["event"].values[loud[0] > level].tolist() == names
        found = computed(plan.injections).isel(injection=loud[1] > level)
        xr.testing.assert_equal(
            found.drop_dims("missed"), computed(alone.injections).drop_dims("missed")
        )
        assert found.sizes["injection"] == 40
    node = thresholding._catalog(thresholds, catalog)
    assert node["event"].values[node["passes"][1]].tolist() == ["GW150914", FIRST]
    assert json.loads(node.attrs["left_out"]) == {THIRD: "passes no threshold"}
