"""What a file's other columns, its stored priors and its format say about reading it."""

import fcntl
import gzip
import json
import pickle

import astropy.cosmology
import h5py
import numpy as np
import pytest
import xarray as xr

from experiments.catalogs import EventOptions, InjectionOptions, Rule, read_events, read_injections
from experiments.catalogs.injections import open_injections
from experiments.catalogs.joining import require_measured
from experiments.catalogs.names import PERIODS
from experiments.catalogs.pe_priors import PePrior, cosmology_in
from experiments.errors import InputError
from tests import official
from tests.support import MODEL, write_hdf5

SAMPLES = official.pe_samples(0, 40)
MASSES = ("mass_1", "mass_ratio", "redshift")
PRIORS = {
    "chirp_mass": "Uniform(minimum=20, maximum=40)",
    "mass_ratio": "Uniform(minimum=0.3, maximum=1)",
    "luminosity_distance": "PowerLaw(alpha=2, minimum=10, maximum=900)",
    **dict.fromkeys(("a_1", "a_2"), "Uniform(minimum=0, maximum=1)"),
    **dict.fromkeys(("tilt_1", "tilt_2"), "Sine()"),
}
TABLE = {
    "mass_1": np.array([30.0, 40, 50]),
    "mass_ratio": np.array([0.5, 0.6, 0.7]),
    "redshift": np.array([0.01, 0.2, 0.4]),
    "prior": np.ones(3),
}
SCALARS = {"total_generated": 100, "analysis_time": 2}


def write_result(path, samples=SAMPLES, priors=PRIORS, **others):
    content = {name: values.tolist() for name, values in samples.items()}
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        json.dump({"posterior": {"content": content}, "priors": priors} | others, file)
    return path


def test_the_weights_of_pe_samples_are_used_once(tmp_path):
    weights = np.linspace(0.1, 1, 40)
    weighted = SAMPLES | {"weights": weights}
    for path in (
        official.write_pesummary(tmp_path / "a_nocosmo.h5", {"mine": weighted}),
        write_result(tmp_path / "b.json.gz", weighted),
        write_result(tmp_path / "c.json", SAMPLES | {"log_weight": np.log(weights)}),
    ):
        np.testing.assert_allclose(read_events(path, MODEL.columns)["weight"], weights)
    resampled = {"reweighted_using_rejection_sampling": True}
    path = write_result(tmp_path / "d.json", weighted, meta_data=resampled)
    assert "weight" not in read_events(path, MODEL.columns)


def test_fixed_spins_are_not_taken_for_measured(tmp_path):
    spins = "a_1", "a_2", "tilt_1", "tilt_2"
    samples = SAMPLES | dict.fromkeys(spins, np.zeros(40))
    priors = PRIORS | dict.fromkeys(spins, "DeltaFunction(peak=0)")
    path = write_result(tmp_path / "a.json", samples, priors)
    with pytest.raises(InputError, match=r"were fixed.*Fit a model without spins"):
        read_events(path, MODEL.columns)
    for key in ("prior", "unknown_prior"):
        options = EventOptions(**{key: PePrior("euclidean")})
        with pytest.raises(InputError, match="were fixed"):
            require_measured(read_events(path, (*MASSES, "chi_eff"), options))
    free = read_events(write_result(tmp_path / "a.json.gz"), MASSES)
    xr.testing.assert_identical(read_events(path, MASSES), free)
    with_spins = read_events(tmp_path / "a.json.gz", MODEL.columns)
    np.testing.assert_allclose(free["prior"], 4 * with_spins["prior"])
    aligned = {"mine": SAMPLES | {"tilt_1": np.tile([0, np.pi], 20)}}
    path = official.write_pesummary(tmp_path / "b_nocosmo.h5", aligned)
    with pytest.raises(InputError, match="aligned"):
        require_measured(read_events(path, MODEL.columns))


def test_a_stated_prior_completes_the_stored_one_and_never_contradicts_it(tmp_path):
    stated = EventOptions(unknown_prior=PePrior("flat"))
    path = write_result(tmp_path / "a.json", priors=PRIORS | {"luminosity_distance": 1000.0})
    with pytest.raises(InputError, match=r"no prior of the distance.*=DISTANCE\+chirp_mass"):
        read_events(path, MODEL.columns)
    assert read_events(path, MODEL.columns, stated)["pe_prior"].item() == "flat+chirp_mass"
    for change, cause in [
        ({"luminosity_distance": "PowerLaw(alpha=2.5)"}, "PowerLaw with alpha = 2.5"),
        ({"chirp_mass": "LogUniform(minimum=1)"}, "chirp_mass is LogUniform"),
        ({"a_1": "PowerLaw(alpha=2)"}, "a_1 is PowerLaw"),
    ]:
        with pytest.raises(InputError, match=f"{cause}.*plain table"):
            read_events(write_result(path, priors=PRIORS | change), MODEL.columns, stated)
    with pytest.raises(InputError, match=r"data\.label_of\.a cannot apply"):
        read_events(write_result(path), MODEL.columns, EventOptions(label="C01:Mixed"))


@pytest.mark.parametrize("name", ["Planck13", "Planck15", "Planck18", "WMAP5", "WMAP7", "WMAP9"])
def test_a_cosmology_is_known_by_both_of_its_parameters(name):
    known = getattr(astropy.cosmology, name)
    hubble = known.H0.value
    for text in (name.lower(), repr(known), f"H0={hubble:.3g} km / (Mpc s), Om0={known.Om0:.3g}"):
        assert cosmology_in(text) == name
    for others in ("Om0=0.25", f"Om0={known.Om0}, w0=-0.9", f"Om0={known.Om0}, Ode0=0.6"):
        assert cosmology_in(f"name={name}, H0={hubble}, {others}") is None


@pytest.mark.parametrize(
    ("name", "multiple"),
    [
        ("mass_1_detector", 1 + TABLE["redshift"]),
        ("m2_det", TABLE["mass_ratio"] * (1 + TABLE["redshift"])),
        ("total_mass_source", 1 + TABLE["mass_ratio"]),
    ],
)
def test_other_masses_show_a_detector_frame_mass_1(tmp_path, name, multiple):
    table = TABLE | {name: TABLE["mass_1"] * multiple}
    assert read_events(write_hdf5(tmp_path / "a.h5", table), MASSES)["mass_1"][0] == 30
    table["mass_1"] = TABLE["mass_1"] * (1 + TABLE["redshift"])
    for reader, others in ((read_events, {}), (read_injections, SCALARS)):
        with pytest.raises(InputError, match=f"{name} implies.*detector frame"):
            reader(write_hdf5(tmp_path / "a.h5", table | others), MASSES)


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        ({"far": [0.1, np.inf, 5]}, [30, 50]),
        ({"ifar": [10, 0, 0.2], "snr": [12, 11, 9]}, [30, 50]),
        ({"detected": [False, True, True]}, [40, 50]),
        # Only the semi-analytic row has an SNR.
        ({"far": [0.1, np.inf, np.inf], "snr": [0, 11, 0]}, [30, 40]),
    ],
)
def test_an_injection_that_no_search_found_is_missed(tmp_path, columns, found):
    path = write_hdf5(tmp_path / "a.h5", TABLE | SCALARS | columns)
    assert read_injections(path, MASSES)["mass_1"].values.tolist() == found


def test_the_scalars_as_gwax_names_them(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", TABLE | {"total": [100], "time": [2.0]})
    assert read_injections(path, MASSES).attrs == SCALARS
    write_hdf5(path, TABLE | {"total": [100], "time": [1.0, 2.0, 3.0]})
    with pytest.raises(InputError, match="analysis_time is missing"):
        read_injections(path, MASSES)


def test_a_release_of_one_half_of_o3_covers_only_that(tmp_path):
    with h5py.File(official.write_injections(tmp_path / "a.hdf", "o3", 100), "r+") as file:
        file["injections/gps_time"][:] = np.linspace(*PERIODS["O3a"], 100)
    with open_injections(tmp_path / "a.hdf") as injections:
        assert injections.scope().spans == (PERIODS["O3a"],)


def test_events_called_like_comments_and_events_in_one_dataset(tmp_path):
    rows = ["#9,30,1", "#9,31,1", "# a note,,", "10,32,1", "#10,99,1", "10,33,1", "#GW150914,1,1"]
    (tmp_path / "a.csv").write_text("\n".join(["event,mass_1,prior", *rows]))
    columns = {"event": [b"#9", b"#9", b"10", b"10"], "mass_1": range(30, 34), "prior": [1] * 4}
    write_hdf5(tmp_path / "a.h5", {"samples": official.compound(columns)})
    for name in ("a.csv", "a.h5"):
        catalog = read_events(tmp_path / name, ["mass_1"])
        assert catalog["sample_count"].to_series().to_dict() == {"#9": 2, "10": 2}
        assert catalog["mass_1"].values.tolist() == [30, 31, 32, 33]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.h5", xr.Dataset({"x": 1}).to_netcdf(engine="scipy"), "NetCDF-3, not HDF5"),
        ("a.h5.gz", gzip.compress(b"x"), "compressed"),
        ("a.json.gz", gzip.compress(b"{}")[:-9], "truncated"),
        ("a.pkl", pickle.dumps({}), "a pickle"),
        ("a.hdf5", b"version https://git-lfs", "Git LFS pointer"),
        ("a.csv", b"", "empty"),
    ],
    ids=range(6),
)
def test_another_format_is_refused_by_its_name(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    for reader in (read_events, read_injections):
        with pytest.raises(InputError, match=cause):
            reader(tmp_path / name, MASSES)


def test_chains_and_broken_links_are_named(tmp_path):
    with pytest.raises(InputError, match="chains but no posterior_samples"):
        read_events(write_hdf5(tmp_path / "a.h5", {"mine/mcmc_chains/chain_0": [0]}), MASSES)
    path = write_hdf5(tmp_path / "a.h5", TABLE | {"weights": h5py.ExternalLink("gone.h5", "w")})
    with pytest.raises(InputError, match=r"weights is a link to gone\.h5"):
        read_events(path, MASSES)


def test_files_are_read_where_no_lock_can_be_had(tmp_path):
    other = write_hdf5(tmp_path / "b.h5", TABLE)
    path = write_hdf5(tmp_path / "a.h5", TABLE | {"prior": h5py.ExternalLink("b.h5", "prior")})
    with path.open() as first, other.open() as second:
        for file in (first, second):
            fcntl.flock(file, fcntl.LOCK_EX)
        assert read_events(path, MASSES).sizes["sample"] == 3
    with h5py.File(other):
        assert read_events(other, MASSES).sizes["sample"] == 3


def test_a_count_with_a_separator_of_thousands_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("mass_1;prior;total_generated;analysis_time\n30;1;10,000;1\n")
    with pytest.raises(InputError, match="line 2, total_generated: write '10,000' without"):
        read_injections(tmp_path / "a.csv", ["mass_1"])


@pytest.mark.parametrize("layout", ["cartesian", "polar", "o4a"])
def test_a_cumulative_file_is_read_in_one_pass(tmp_path, monkeypatch, layout):
    path = official.write_injections(tmp_path / "a.hdf", layout, 50, snr=np.tile([0, 11], 25))
    passes, read = [], h5py.Dataset.__getitem__

    def counted(dataset, *arguments, **options):
        passes.append(dataset.name)
        return read(dataset, *arguments, **options)

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
    for use in ("table", "scope", "times", "statistic"):
        passes.clear()
        with open_injections(path, InjectionOptions(Rule(1, 10))) as injections:
            getattr(injections, use)(*{"table": [MODEL.columns], "statistic": ["far"]}.get(use, []))
        assert passes == ["/events"]
