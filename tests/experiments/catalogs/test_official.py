"""The LVK's layouts and their traps, against bilby's priors, astropy and Monte Carlo integrals."""

import bilby
import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15
from bilby.core.prior import PowerLaw, Sine, Uniform
from bilby.gw import prior as gw
from scipy import stats

from experiments.catalogs import EventOptions, InjectionOptions, Rule, read_events, read_injections
from experiments.catalogs.injections import open_injections
from experiments.catalogs.names import identity, name_in, time_in
from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.variables import isotropic_density
from experiments.errors import InputError
from experiments.population import Likelihood
from tests import official
from tests.support import MODEL, TRUTH

SAMPLES = official.pe_samples(0)
SPINS = {f"a_{n}": Uniform(0, 0.99) for n in (1, 2)} | {f"tilt_{n}": Sine() for n in (1, 2)}
COMPONENTS = {f"mass_{n}": Uniform(1, 200) for n in (1, 2)}
CHIRP = {"chirp_mass": Uniform(5, 100), "mass_ratio": Uniform(0.1, 1)}
SQUARED = PowerLaw(2, 10, 9000)
LVK = InjectionOptions(Rule(1, 10))


def cosmological(kind, cosmology):
    return kind(minimum=10, maximum=9000, name="luminosity_distance", cosmology=cosmology)


def expected_prior(distance_prior, chirp_mass=False):
    """The prior times a numerical Jacobian from its own variables to (mass_1, q, z)."""

    def sampled(mass_1, q, z):
        first, second = mass_1 * (1 + z), mass_1 * (1 + z) * q
        masses = (first * q**0.6 / (1 + q) ** 0.2, q) if chirp_mass else (first, second)
        return np.array([*masses, Planck15.luminosity_distance(z).value])

    z = official.redshift_of(SAMPLES["luminosity_distance"])
    point = np.array([SAMPLES["mass_1"] / (1 + z), SAMPLES["mass_ratio"], z])
    slopes = [
        sampled(*(point + step)) - sampled(*(point - step)) for step in 1e-4 * np.eye(3)[..., None]
    ]
    jacobian = np.abs(np.linalg.det(np.transpose(slopes)))
    return point, jacobian * distance_prior.prob(SAMPLES["luminosity_distance"])


def check(catalog, *prior):
    point, density = expected_prior(*prior)
    np.testing.assert_allclose(
        [catalog[k] for k in ("mass_1", "mass_ratio", "redshift")], point, rtol=1e-6
    )
    np.testing.assert_allclose(catalog["cos_tilt_2"], np.cos(SAMPLES["tilt_2"]))
    ratios = catalog["prior"].values / density
    # Tight enough to tell the two Planck15 cosmologies apart.
    np.testing.assert_allclose(ratios / ratios.mean(), 1, atol=2e-4)


def write_bilby(path, priors):
    result = bilby.core.result.Result(
        label="x",
        outdir=path.parent,
        posterior=pd.DataFrame(SAMPLES),
        priors=bilby.core.prior.PriorDict(priors),
        search_parameter_keys=list(priors),
    )
    result.save_to_file(str(path), extension=path.suffix[1:])
    return path


@pytest.mark.parametrize(
    ("name", "labels", "options", "prior"),
    [
        ("GW150914_GWTC-1.hdf5", None, {}, "euclidean"),
        ("GW190412.h5", ["PrecessingSpinIMRHM", "PublicationSamples"], {}, "euclidean"),
        ("GW190412.h5", ["PublicationSamples"], {"old": True}, "euclidean"),
        (
            "IGWN-GWTC3p0-v1-GW191103_012549_mixed_nocosmo.h5",
            ["C01:Mixed", "C01:X"],
            {},
            "euclidean",
        ),
        (
            "IGWN-GWTC3p0-v1-GW191103_012549_mixed_cosmo.h5",
            ["C01:Mixed"],
            {"priors": SPINS | COMPONENTS | {"luminosity_distance": SQUARED}},
            "comoving",
        ),
        ("x-GW230601_224134-combined.hdf5", ["C00:NRSur7dq4", "C00:Mixed"], {}, "comoving"),
        (
            "mine.h5",
            ["mine"],
            {"priors": SPINS | COMPONENTS | {"luminosity_distance": SQUARED}},
            "euclidean",
        ),
    ],
)
def test_each_release_gets_its_label_and_its_prior(tmp_path, name, labels, options, prior):
    if labels is None:
        official.write_gwtc1(tmp_path / name, SAMPLES)
    else:
        analyses = {label: official.pe_samples(1) for label in labels[1:]} | {labels[0]: SAMPLES}
        official.write_pesummary(tmp_path / name, analyses, **options)
    catalog = read_events(tmp_path / name, MODEL.columns)
    assert catalog["label"].item() == (labels or ["Overall_posterior"])[0]
    assert catalog["pe_prior"].item().split("+")[0] == prior
    check(
        catalog,
        SQUARED if prior == "euclidean" else cosmological(gw.UniformSourceFrame, official.LAL),
    )


@pytest.mark.parametrize("suffix", ["json", "hdf5"])
@pytest.mark.parametrize("case", range(4))
def test_bilby_results_are_read_with_their_own_priors(tmp_path, suffix, case):
    in_components = {
        "chirp_mass": gw.UniformInComponentsChirpMass(5, 100),
        "mass_ratio": gw.UniformInComponentsMassRatio(0.1, 1),
    }
    masses, distance = [
        (COMPONENTS, Uniform(10, 9000)),
        (CHIRP, SQUARED),
        (in_components, cosmological(gw.UniformSourceFrame, "Planck15")),
        (CHIRP, cosmological(gw.UniformComovingVolume, official.LAL)),
    ][case]
    path = write_bilby(
        tmp_path / f"x_result.{suffix}", SPINS | masses | {"luminosity_distance": distance}
    )
    check(read_events(path, MODEL.columns), distance, masses is CHIRP)


def test_a_prior_that_cannot_be_known_is_asked_for(tmp_path):
    stored = SPINS | COMPONENTS | {"luminosity_distance": SQUARED}
    paths = [
        official.write_pesummary(tmp_path / "GW191103_012549.h5", {"C01:Mixed": SAMPLES}, stored),
        official.write_pesummary(
            tmp_path / "GW190412_comoving.h5", {"PublicationSamples": SAMPLES}
        ),
        write_bilby(tmp_path / "a.json", stored | {"luminosity_distance": PowerLaw(2.5, 10, 9000)}),
        write_bilby(tmp_path / "b.json", stored | {"a_1": PowerLaw(2, 0, 1)}),
    ]
    for path in paths:
        with pytest.raises(InputError, match=r"cannot be known.*data\.prior_of"):
            read_events(path, MODEL.columns)
    options = EventOptions(unknown_prior=PePrior.parse("flat+chirp_mass"))
    check(read_events(paths[0], MODEL.columns, options), Uniform(10, 9000), True)


def test_no_label_is_guessed_and_no_damage_skipped(tmp_path):
    path = official.write_pesummary(
        tmp_path / "GW1_nocosmo.h5", {"C01:A": SAMPLES, "C01:B": official.pe_samples(1)}
    )
    with pytest.raises(InputError, match=r"but C01:A, C01:B; choose with data\.labels"):
        read_events(path, MODEL.columns)
    check(read_events(path, MODEL.columns, EventOptions(label="C01:A")), SQUARED)
    for damaged in (path, write_bilby(tmp_path / "a.json", SPINS)):
        damaged.write_bytes(damaged.read_bytes()[:3000])
        with pytest.raises(InputError, match=f"{damaged.name}.*truncated"):
            read_events(damaged, MODEL.columns)


def test_the_real_gwtc1_file_gives_the_catalogs_event(shared, gwtc3):
    ours = read_events(shared / "data/official/GW170608_GWTC-1.hdf5", MODEL.columns)
    assert ours["event"].item() == "GW170608"
    assert ours["event_time"].item() == pytest.approx(1180922494.5, abs=1)
    rows = slice(4 * 3194, 5 * 3194)
    # The catalog holds a later analysis of the same data.
    for name in ("mass_1", "redshift"):
        assert ours[name].median() == pytest.approx(float(gwtc3[0][name][rows].median()), rel=0.12)


def test_names():
    assert identity("gw190521") == "GW190521_030229" != identity("GW190521_074359")
    assert name_in("IGWN-GWTC2p1-v2-GW190521_074359_PEDataRelease.h5") == "GW190521_074359"
    assert (time_in("GW150914"), time_in("GW231123_135430")) == (1126259462, 1384782888)


@pytest.mark.parametrize("layout", ["o3", "o123", "cartesian", "polar", "o4a"])
def test_every_injection_layout_gives_one_likelihood(tmp_path, small_catalog, layout):
    ours, first = (
        read_injections(official.write_injections(tmp_path / f"{n}.hdf", each), MODEL.columns, LVK)
        for n, each in enumerate((layout, "o3"))
    )
    assert ours.attrs == {
        "total_generated": 8000,
        "analysis_time": pytest.approx(3),
        "cosmology": "Planck15",
    }
    estimates = [Likelihood(MODEL, small_catalog[0], table)(TRUTH) for table in (ours, first)]
    np.testing.assert_allclose(*estimates, rtol=1e-5)


@pytest.mark.parametrize(
    "columns",
    [
        MODEL.columns,
        MODEL.columns[:2],
        ("mass_1", "mass_ratio", "chi_eff"),
        ("mass_1", "mass_ratio", "chi_eff", "chi_p"),
    ],
)
def test_a_campaign_that_finds_everything_has_an_efficiency_of_one(tmp_path, columns):
    """Which holds for any population, and only with every Jacobian, weight and count right."""
    path = official.write_injections(tmp_path / "all.hdf", "polar", 100_000)
    table = read_injections(path, {*columns, "redshift"}, LVK)
    shapes = {
        "mass_1": stats.uniform(10, 60),
        "mass_ratio": stats.uniform(0.3, 0.7),
        "redshift": stats.uniform(0.1, 1.5),
    }
    shapes |= dict.fromkeys(("a_1", "a_2"), stats.uniform()) | dict.fromkeys(
        ("cos_tilt_1", "cos_tilt_2"), stats.uniform(-1, 2)
    )
    shapes |= {"chi_eff": stats.uniform(-0.2, 0.5), "chi_p": stats.uniform(0.2, 0.5)}
    density = np.prod([shapes[name].pdf(table[name]) for name in {*columns, "redshift"}], axis=0)
    terms = density * table["weight"].values / table["prior"].values
    error = np.linalg.norm(terms) / table.attrs["total_generated"]
    assert error < 0.015
    assert terms.sum() / table.attrs["total_generated"] == pytest.approx(1, abs=3.5 * error)


def test_injections_keep_their_distances_and_detector_masses(tmp_path):
    table = read_injections(official.write_injections(tmp_path / "i.hdf", "o3"), MODEL.columns, LVK)
    listed = official.drawn_injections(4000)[0]
    distances = official.LAL.luminosity_distance(listed["redshift"])
    np.testing.assert_allclose(
        Planck15.luminosity_distance(table["redshift"].values), distances, rtol=1e-6
    )
    np.testing.assert_allclose(
        table["mass_1"] * (1 + table["redshift"]), listed["mass1_source"] * (1 + listed["redshift"])
    )


@pytest.mark.parametrize(
    ("layout", "runs"), [("o123", ("O1", "O3")), ("polar", ("O1", "O2", "O3", "O4a"))]
)
def test_the_rule_takes_the_far_of_real_injections_and_the_snr_of_the_others(
    tmp_path, layout, runs
):
    far, snr = np.tile([0.5, 2, np.inf, 0.5, 0.5], 20), np.tile([0, 0, 0, 9, 11], 20)
    path = official.write_injections(tmp_path / "i.hdf", layout, 100, far, snr)
    with open_injections(path, LVK) as injections:
        assert injections.found.tolist() == [True, False, False, False, True] * 20
        assert [times.size for times in injections.times()] == [40, 60]
        assert injections.runs() == runs
    for rule, advice in ((Rule(), "data.max_far"), (Rule(1), "data.min_snr")):
        with pytest.raises(InputError, match=f"set {advice}"):
            read_injections(path, MODEL.columns, InjectionOptions(rule))


def test_times_in_float32_are_refused(tmp_path):
    with h5py.File(official.write_injections(tmp_path / "i.hdf", "o3"), "r+") as file:
        file["injections/gps_time"] = file["injections"].pop("gps_time")[()].astype(np.float32)
    with (
        pytest.raises(InputError, match="128 s"),
        open_injections(tmp_path / "i.hdf", LVK) as found,
    ):
        found.times()


@pytest.mark.parametrize("q", [0.1, 0.6, 1.0])
def test_the_induced_spin_priors_equal_draws(q):
    a, cosine = np.random.default_rng(0).uniform([[[0]], [[-1]]], 1, (2, 2, 10**6))
    across = a * np.sqrt(1 - cosine**2) * [[1], [q * (4 * q + 3) / (4 + 3 * q)]]
    drawn = np.array([1, q]) @ (a * cosine) / (1 + q), across.max(axis=0)
    counts = np.histogram2d(*drawn, 10, [(-1, 1), (0, 1)])[0]
    middles = (np.arange(120) + 0.5) / 120
    chi_eff, chi_p = (x.ravel() for x in np.meshgrid(2 * middles - 1, middles, indexing="ij"))
    joint = isotropic_density(np.full(chi_p.size, q), chi_eff, chi_p).reshape(10, 12, 10, 12)
    # The grid's own error reaches 2% where the density has its spike, at zero spin.
    assert (
        np.abs(joint.mean(axis=(1, 3)) * 2e4 - counts) < 4 * np.sqrt(counts + 4) + 0.02 * counts
    ).all()
    single = isotropic_density(np.full(120, q), 2 * middles - 1).reshape(10, 12).mean(axis=1)
    assert (np.abs(single * 2e5 - counts.sum(axis=1)) < 4 * np.sqrt(single * 2e5)).all()
