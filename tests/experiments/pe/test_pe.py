"""Parameter estimation, against bilby's likelihood, brute force and the priors."""

from dataclasses import dataclass, replace
from itertools import product

import bilby
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from experiments.errors import InputError, setting
from experiments.pe.analysis import analyse, likelihood_error
from experiments.pe.bilby_adapter import BilbyPe, bilby_priors
from experiments.pe.bilby_likelihood import bilby_likelihood
from experiments.pe.coordinates import Coordinates
from experiments.pe.event import PARAMETERS, EventFailedError, as_sources
from experiments.pe.fast import FastPe
from experiments.pe.heterodyne import Heterodyne
from experiments.pe.marginal import MarginalLikelihood
from experiments.pe.posterior import EventPosterior
from experiments.pe.priors import EventPriors
from experiments.sampling.nested.running import quiet_bilby
from experiments.sampling.weights import thin
from tests.pe import FIXED_PRIORS, draw_source, event_of, is_uniform
from tests.simulated import bilby_waveforms

QUICK = FastPe(500)


@pytest.fixture(scope="module")
def event(instrument):
    return event_of(instrument, draw_source(1, chirp_mass=30.0, mass_ratio=0.7), snr=14)


@pytest.fixture(scope="module")
def analysis(event):
    return analyse(event, EventPriors.about(event.reference), QUICK, (0, 0))


def repeated(event, count):
    return {name: np.repeat(event.near_reference()[name], count) for name in PARAMETERS[:9]}


def test_samples_carry_bilbys_likelihood(event, analysis):
    binned = bilby_likelihood(event, epsilon=0.025)
    generator = bilby_waveforms(event.segment.duration)
    generator.parameter_conversion = bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters
    full = bilby.gw.GravitationalWaveTransient(binned.interferometers, generator)
    samples = analysis.posterior.samples
    for row in np.argsort(-analysis.posterior.weights)[:20]:
        point = {name: samples[name][row] for name in PARAMETERS}
        assert samples["ln_likelihood"][row] == pytest.approx(
            full.log_likelihood_ratio(point), abs=0.02
        )
        assert samples["ln_likelihood"][row] == pytest.approx(
            binned.log_likelihood_ratio(point), abs=0.1
        )


def test_relative_binning_has_no_false_peak_far_from_the_reference(instrument):
    """bilby's own likelihood is about 50 here, above the true peak, and draws dynesty in."""
    event = event_of(instrument, draw_source(301, chirp_mass=40.0), snr=12)
    values = [9.2031, 0.9009, 0.6259, 0.0259, 0.7573, -0.3191, 3.9835, 5.3758, 0.5104, 1.0]
    point = dict(
        zip(PARAMETERS, [*values, 3.498, -0.7081, 2.7158, 0, 1368975617.9231], strict=True)
    )
    likelihood = bilby_likelihood(event, epsilon=0.1)
    grid = product(np.geomspace(300, 5000, 12), np.linspace(0, np.pi, 12))
    assert (
        max(
            likelihood.log_likelihood_ratio(point | {"luminosity_distance": d, "phase": phase})
            for d, phase in grid
        )
        < 15
    )


def test_the_posterior_is_complete(event, analysis):
    posterior = analysis.posterior
    assert posterior.weights.size == 750
    assert posterior.effective_samples >= 500
    assert np.unique(posterior.samples["chirp_mass"]).size == np.count_nonzero(posterior.weights)
    for name, prior in bilby_priors(analysis.priors).items():
        assert (prior.prob(posterior.samples[name]) > 0).all(), name
    # The signal is the same half a turn later, in phase and in polarisation.
    assert posterior.weights @ (posterior.samples["phase"] < np.pi) == pytest.approx(0.5, abs=0.08)
    assert posterior.weights @ (posterior.samples["psi"] < np.pi / 2) == pytest.approx(
        0.5, abs=0.08
    )
    assert posterior.ln_evidence == pytest.approx(77.81, abs=0.15)


def test_the_extrinsic_average_equals_brute_force(instrument):
    """A faint source, whose average a plain sum over prior draws can resolve."""
    event = event_of(instrument, draw_source(3, chirp_mass=40.0), snr=4)
    priors, rng = EventPriors.about(event.reference), np.random.default_rng(0)
    average = MarginalLikelihood(Heterodyne.of(event, priors.time, 96), priors, rng)
    # A batch shares its draws, so only many batches bring this side's error near 1.5%.
    ln_averages, _ = average(repeated(event, 128 * 200))

    segment, count = event.segment, 400_000
    source = as_sources(event.near_reference(phase=0, luminosity_distance=1))
    both = event.waveform.on_segment(source, segment.duration)[0]
    spectra = np.zeros((3, 2, 2**19), complex)
    spectra[..., np.rint(segment.frequencies * segment.duration).astype(int)] = (
        segment.weights * segment.strain
    )[:, None] * both.conj()
    series, products = (
        np.fft.ifft(spectra, norm="forward"),
        np.einsum("df,pf,qf->dpq", segment.weights, both, both.conj()).real,
    )
    quiet_bilby().core.utils.random.seed(0)
    drawn = bilby_priors(priors).sample(count)
    patterns, distance = event.network.antenna_patterns(drawn), drawn["luminosity_distance"]
    arrivals = (drawn["geocent_time"] - segment.start_time)[:, None] + event.network.delays(drawn)
    rows = np.rint(arrivals / segment.duration * 2**19).astype(int)
    overlaps = np.abs(np.sum(patterns * series[np.arange(3), :, rows], axis=(1, 2))) / distance
    squares = np.einsum("ndp,dpq,ndq->n", patterns, products, patterns) / distance**2
    terms = special.i0e(overlaps) * np.exp(overlaps - squares / 2)
    error = terms.std() / terms.mean() / np.sqrt(count)
    assert error < 0.03
    assert np.exp(ln_averages).mean() == pytest.approx(terms.mean(), rel=4 * error + 0.02)


def test_the_sky_proposal_finds_a_source_that_precesses_edge_on(instrument):
    """Its two polarisations differ in shape, so no single template locates it."""
    event = event_of(instrument, draw_source(0))
    heterodyne = Heterodyne.of(event, FIXED_PRIORS.time, 96)
    average = MarginalLikelihood(heterodyne, FIXED_PRIORS, np.random.default_rng(0))
    assert average(repeated(event, 128 * 12))[0].std() < 0.4


@pytest.mark.parametrize("chirp_mass", [6.0, 30.0])
def test_the_coordinates_keep_the_prior(instrument, chirp_mass):
    event = event_of(instrument, draw_source(2, chirp_mass=chirp_mass))
    priors = EventPriors.about(event.reference)
    samples, ln_density = Coordinates.of(event, priors).intrinsic(
        np.random.default_rng(0).random((100_000, 9))
    )
    weights, expected = np.exp(ln_density), bilby_priors(priors)
    assert weights.mean() == pytest.approx(1, abs=0.02)
    for name, values in samples.items():
        assert is_uniform(expected[name].cdf(values), weights, 0, 1), name
    # The product of two independent uniforms has the distribution z (1 - ln z).
    along = samples["a_1"] * np.abs(samples["cos_tilt_2"])
    assert is_uniform(along * (1 - np.log(along)), weights, 0, 1)


def test_every_corner_of_the_coordinates_has_a_waveform(event):
    corners = np.array(list(product((0.0, 1.0), repeat=9)))
    samples, _ = Coordinates.of(event, EventPriors.about(event.reference)).intrinsic(corners)
    assert np.isfinite(
        event.waveform.at_frequencies(as_sources(samples), np.array([20.0, 30]))
    ).all()


def test_a_railing_prior_is_widened_until_the_posterior_is_free(event, analysis):
    median = float(np.median(analysis.posterior.samples["luminosity_distance"]))
    tight = replace(analysis.priors, luminosity_distance=(median / 20, median))
    widened = analyse(event, tight, QUICK, (0, 1))
    assert widened.widenings >= 1
    volumes = [
        np.ptp(a.priors.luminosity_distance) * np.ptp(a.priors.mass_ratio)
        for a in (widened, analysis)
    ]
    difference = widened.posterior.ln_evidence - analysis.posterior.ln_evidence
    assert difference == pytest.approx(np.log(volumes[1] / volumes[0]), abs=0.2)


@dataclass
class Replay:
    """A method that returns a finished posterior, with ln L off until it has been refined."""

    posterior: EventPosterior
    needed: int
    killed_at: int | None = None

    def sample(self, event, priors, refinement, rng, checkpoint):
        self.resumed = checkpoint.load()
        checkpoint.save(f"state {refinement}".encode())
        if refinement == self.killed_at:
            raise KeyboardInterrupt
        samples = self.posterior.samples
        off = samples | {
            "ln_likelihood": samples["ln_likelihood"] + 0.3 * (refinement < self.needed)
        }
        return replace(self.posterior, samples=off, frequency_nodes=2**refinement)


class MemoryCheckpoint:
    state = None

    def load(self):
        return self.state

    def save(self, state):
        self.state = state


def test_nodes_are_refined_and_an_attempt_resumes(event, analysis):
    posterior, checkpoint = analysis.posterior, MemoryCheckpoint()
    with pytest.raises(KeyboardInterrupt):
        analyse(event, analysis.priors, Replay(posterior, 1, killed_at=1), (0, 0), checkpoint)
    resumed = analyse(event, analysis.priors, method := Replay(posterior, 1), (0, 0), checkpoint)
    assert (method.resumed, resumed.posterior.frequency_nodes) == (b"state 1", 2)
    with pytest.raises(EventFailedError, match=r"ln L is off by 0\.3"):
        analyse(event, analysis.priors, Replay(posterior, 9), (0, 0))


def test_too_few_nodes_are_noticed(instrument):
    event = event_of(
        instrument,
        draw_source(4, chirp_mass=5.0, mass_ratio=0.2, a_1=0.9, cos_tilt_1=0, theta_jn=1.5),
        20,
    )
    priors, rng, errors = EventPriors.about(event.reference), np.random.default_rng(0), []
    for nodes in (12, 384):
        intrinsic = repeated(event, 1)
        _, drawn = MarginalLikelihood(Heterodyne.of(event, priors.time, nodes), priors, rng)(
            intrinsic
        )
        checked = intrinsic | drawn
        errors.append(abs(event.ln_likelihood(checked) - checked["ln_likelihood"])[0])
    assert errors[0] > 1 > 0.05 > errors[1]


def test_an_unconverged_event_fails(event):
    with pytest.raises(EventFailedError, match=r"not converged.*raise pe\.max_calls"):
        analyse(event, FIXED_PRIORS, FastPe(5000, max_calls=9000), (0, 0), widen=False)


def test_higher_modes_are_refused_by_name(event):
    higher = replace(event, waveform=replace(event.waveform, approximant="IMRPhenomXPHM"))
    with pytest.raises(InputError, match=r"cannot serve IMRPhenomXPHM.*bilby"):
        analyse(higher, FIXED_PRIORS, QUICK, (0, 0))


def test_the_stock_likelihood_is_bilbys_own_class(event):
    stock = bilby.gw.likelihood.RelativeBinningGravitationalWaveTransient
    assert type(bilby_likelihood(event, 0.5, stock=True)) is stock
    with pytest.raises(InputError, match="bilby's own"):
        BilbyPe(walk="subspace", stock=True)


def test_the_fast_method_resumes_bit_for_bit(event):
    class Saved(list):
        save = list.append

        def load(self):
            return self[-1] if self else None

    method, priors, states = FastPe(100, 20_000, 0), EventPriors.about(event.reference), Saved()
    whole = method.sample(event, priors, 0, np.random.default_rng(0), states)
    late = Saved([states[-6]])
    resumed = method.sample(event, priors, 0, np.random.default_rng(0), late)
    np.testing.assert_equal(vars(resumed), vars(whole))
    assert len(late) == 6


@pytest.mark.parametrize(
    ("walk", "stock"), [("bilby", False), ("subspace", False), ("bilby", True)]
)
def test_bilby_samples_the_same_likelihood(event, monkeypatch, walk, stock):
    """With only psi left to dynesty, so that a grid is the truth."""

    def three_free(priors):
        free, whole = ("luminosity_distance", "psi", "phase"), bilby_priors(priors)
        values = {name: event.reference[name] for name in PARAMETERS if name not in free}
        fixed = {name: bilby.core.prior.Uniform(x, x + 1e-6) for name, x in values.items()}
        return bilby.core.prior.PriorDict(fixed | {name: whole[name] for name in free})

    monkeypatch.setattr("experiments.pe.bilby_adapter.bilby_priors", three_free)
    monkeypatch.setattr("experiments.pe.bilby_adapter._detector_frame", lambda *_: {})
    priors, rng = EventPriors.about(event.reference), np.random.default_rng(0)
    posterior = BilbyPe(300, 50, 4, 0.5, walk, stock=stock).sample(event, priors, 0, rng)
    assert likelihood_error(event, posterior, rng) < 0.05
    # Four steps are too few for 13 coordinates, although only psi changes the likelihood here.
    assert posterior.problems[-1] == f"raise {setting(BilbyPe, 'accepted_steps')}"

    # At one psi, ln L is |a| cos(2 phase + c) / D - b / D^2.
    distances, terms = np.linspace(*priors.luminosity_distance, 2000), []
    for psi in np.arange(48) * np.pi / 48:
        first, second, third = (
            event.ln_likelihood(event.near_reference(psi=psi, phase=phase, luminosity_distance=1))[
                0
            ]
            for phase in (0, np.pi / 4, np.pi / 2)
        )
        curvature = -(first + third) / 2
        fits = np.hypot(first + curvature, second + curvature) / distances
        terms.append(np.log(special.i0e(fits)) + fits - curvature / distances**2)
    expected = special.logsumexp(terms) - np.log(48 * 2000)
    assert posterior.ln_evidence == pytest.approx(expected, abs=3.5 * posterior.ln_evidence_error)
    mean = special.softmax(terms).sum(axis=0) @ distances
    assert posterior.weights @ posterior.samples["luminosity_distance"] == pytest.approx(
        mean, rel=0.03
    )


@given(st.integers(0, 10**6), st.integers(1, 80))
def test_thinning_repeats_no_row_and_is_unbiased(seed, size):
    rng = np.random.default_rng(seed)
    weights = np.append(rng.lognormal(0, 2, 60), 0)
    totals = np.zeros(61)
    for _ in range(300):
        rows, kept = thin(rng, weights, size)
        assert np.unique(rows).size == rows.size == min(size, 60)
        totals[rows] += kept / 300
    assert totals.sum() == pytest.approx(weights.sum())
    assert (
        np.abs(totals - weights) <= 5 * np.sqrt(weights * kept.min() / 300) + kept.min() / 100
    ).all()


def test_a_second_search_from_the_prior_does_not_spoil_the_sky_proposal(instrument):
    event = event_of(instrument, draw_source(0, chirp_mass=8.0), snr=13)
    priors, rng = EventPriors.about(event.reference), np.random.default_rng(0)
    average = MarginalLikelihood(Heterodyne.of(event, priors.time, 96), priors, rng)
    # The posterior's peak, which is far enough from the truth that the proposal has to learn it.
    values = [8.0283, 0.2706, 0.8267, 0.7255, 0.8199, -0.4598, 1.6047, 0.919, 1.6916]
    peak = {name: np.full(128 * 16, x) for name, x in zip(PARAMETERS[:9], values, strict=True)}
    before = [average(peak)[0] for _ in range(8)][-1]
    average(Coordinates.of(event, priors).intrinsic(rng.random((128 * 48, 9)))[0])
    after = average(peak)[0]
    assert after.std() < 0.2
    assert after.mean() == pytest.approx(before.mean(), abs=0.1)
