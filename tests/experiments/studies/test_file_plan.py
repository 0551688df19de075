"""Which files and events a study takes. The tasks run in this process."""

import json

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from experiments.catalogs import read_events
from experiments.config.data import DataConfig
from experiments.errors import InputError
from experiments.population import Likelihood
from experiments.studies.common.files.plan import FilePlan
from tests import official
from tests.support import MODEL, ROOT, TRUTH, write_hdf5

NAMES = ["GW190521", "GW190521_074359", "GW191103_012549"]


def computed(task):
    positional, named = task.input_names.arrange(map(computed, task.inputs))
    return task.type.function(task.config, *positional, **named)


def planned(folder, /, **settings):
    settings = {"events": str(folder), "injections": f"{folder}/found.hdf", "max_far": 1} | settings
    return FilePlan.of(DataConfig(**settings), MODEL.columns, "Planck15")


def events_of(folder, **settings):
    return computed(planned(folder, **settings).events)


def add_event(folder, name, seed=0):
    samples = {"C01:Mixed": official.pe_samples(seed, 20)}
    return official.write_pesummary(folder / f"IGWN-{name}_mixed_nocosmo.h5", samples)


@pytest.fixture
def folder(tmp_path):
    official.write_injections(tmp_path / "found.hdf", "o3", 2000)
    for seed, name in enumerate(NAMES):
        add_event(tmp_path, name, seed)
    return tmp_path


def test_one_catalog_in_every_kind_of_file_gives_one_likelihood(folder, tmp_path_factory):
    plan, other = planned(folder), tmp_path_factory.mktemp("mixed")
    catalog, injections = computed(plan.events), computed(plan.injections)
    assert catalog["event"].values.tolist() == NAMES
    table = catalog[[*MODEL.columns, "prior"]].to_dataframe()
    official.write_gwtc1(other / "a.hdf5", official.pe_samples(0, 20))
    table[20:40].rename(columns={"mass_ratio": "Q", "redshift": "z"}).to_csv(
        other / "b.csv", sep=";", decimal=","
    )
    write_hdf5(other / "c.h5", dict(table[40:]))
    table.assign(event=np.repeat(list("xyz"), 20)).to_csv(folder / "all.txt", sep=" ", index=False)
    rows = injections.to_dataframe().assign(far=0.5, **injections.attrs)
    rows.assign(ln_prior=np.log(rows.pop("prior"))).to_csv(folder / "found.txt")
    expected = Likelihood(MODEL, catalog, injections)(TRUTH)
    for events in (other, folder / "all.txt"):
        plan = planned(folder, events=str(events), injections=f"{folder}/found.txt")
        ours = Likelihood(MODEL, computed(plan.events), computed(plan.injections))(TRUTH)
        np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_the_gwosc_list_selects_by_the_rule_within_the_injections_runs(folder, shared):
    table = str(shared / "data/official/gwosc_event-versions.csv")
    with pytest.raises(
        InputError, match=r"are not in the files of events.*GW190814_211039"
    ) as caught:
        planned(folder, event_table=table, max_far=2e-5)
    missing = str(caught.value).split("[")[1].rstrip("]'").split(",")
    assert all(name[2:4] in ("19", "20") for name in missing)
    # GW190521's latest FAR is 0.0013, and GW190521_074359's is 1e-5 but for the IAS's search.
    chosen = events_of(folder, event_table=table, max_far=2e-5, exclude=missing)
    assert chosen["event"].values.tolist() == ["GW190521_074359"]
    official.write_injections(folder / "found.hdf", "o4a", 200)
    with pytest.raises(InputError, match="GW231002_143916 a FAR of exactly 1"):
        planned(folder, event_table=table)


def test_an_event_outside_the_injections_runs_is_dropped_and_recorded(folder):
    add_event(folder, "GW230518_125908")
    catalog = events_of(folder)
    assert catalog.sizes["event"] == 3
    assert json.loads(catalog.attrs["left_out"]) == {
        "GW230518_125908": "outside the injections' observing runs"
    }


def test_duplicates_and_stray_overrides_are_named(folder):
    with pytest.raises(InputError, match=r"data\.label_of\.GW150914 is not among"):
        planned(folder, label_of={"GW150914": "C01:Mixed"})
    chosen = events_of(folder, prior_of={"GW190521_030229": "flat"}, max_samples=5)
    assert chosen["pe_prior"].values.tolist() == ["flat", "euclidean", "euclidean"]
    assert chosen.sizes["sample"] == 15
    add_event(folder, "GW190521_030229")
    with pytest.raises(InputError, match=r"GW190521.* has two files"):
        planned(folder)


def test_a_files_name_is_part_of_its_key(folder):
    before = planned(folder).events.key
    path = folder / f"IGWN-{NAMES[2]}_mixed_nocosmo.h5"
    path.rename(str(path).replace("nocosmo", "cosmo"))
    assert planned(folder).events.key != before


@pytest.mark.parametrize(
    ("name", "count", "layout", "file"),
    [
        ("gwtc3", 69, "o123", "o1+o2+o3_bbhpop_real+semianalytic-LIGO-T2100377-v2.hdf5"),
        ("gwtc4", 153, "polar", "mixture-semi_o1_o2-real_o3_o4a-polar_spins_20250503134659UTC.hdf"),
    ],
)
def test_the_presets_need_only_the_folder(tmp_path, shared, name, count, layout, file):
    preset = OmegaConf.merge(
        OmegaConf.load(ROOT / f"conf/data/{name}.yaml"), {"folder": str(tmp_path)}
    )
    settings = OmegaConf.to_container(preset, resolve=True)
    official.write_injections(tmp_path / file, layout, 90, snr=np.tile([0, 11, 11], 30))
    names = list(pd.read_csv(shared / "data/gwtc3/event_table.csv")["name"])
    assert settings["listed"][:69] == names and len(set(settings["listed"])) == count
    for event in [*settings["listed"][1:], "GW170817", "GW230529_181500"]:
        (tmp_path / f"{event}.h5").write_bytes(add_event(tmp_path, "x").read_bytes())
    with pytest.raises(InputError, match=r"1 selected events .*GW150914_095045"):
        planned(tmp_path, **settings)
    official.write_gwtc1(tmp_path / "GW150914_GWTC-1.hdf5", official.pe_samples(0))
    assert len(planned(tmp_path, **settings).events.inputs) == count
    with pytest.raises(InputError, match="cut alike"):
        planned(tmp_path, **settings | {"max_far": 0.25})


def test_sample_tables_with_a_title_and_empty_rows(tmp_path):
    (tmp_path / "GW1.csv").write_text("My samples\n\nMass_1,Prior\n10,1\n,\n20,2\n\n")
    assert read_events(tmp_path / "GW1.csv", ["mass_1"])["mass_1"].values.tolist() == [10, 20]
    (tmp_path / "GW1.csv").write_text("mass_1,prior\n10,1\n,2\n")
    with pytest.raises(InputError, match=r"GW1.csv: line 3, mass_1: '' is not a number"):
        read_events(tmp_path / "GW1.csv", ["mass_1"])
