"""`pe=bilby`: the field's standard stack, with relative binning as in arXiv:2510.06220."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.special import i0e

from experiments.errors import InputError, require_at_least, require_at_most
from experiments.pe.event import PARAMETERS, EventData
from experiments.pe.posterior import MOST_SAMPLES, EventPosterior
from experiments.pe.priors import TIME_HALF_WIDTH, EventPriors
from experiments.sampling import Checkpointer, DynestySampler
from experiments.sampling.nested.checks import nested_problems
from experiments.sampling.nested.dynesty_sampler import check_nested_settings, quiet_bilby
from experiments.sampling.weights import resample, thin
from experiments.simulation.sources import PERIODS

# A posterior of the distance is about 1 / SNR wide, given the rest.
_LN_DISTANCE_STEP = 0.004


@dataclass(frozen=True)
class BilbyPe:
    """dynesty, with distance and phase averaged out. `epsilon` is the dephasing of a bin."""

    kind: ClassVar[str] = "bilby"

    samples: int = 15_000
    live_points: int = 4000
    accepted_steps: int = 60
    epsilon: float = 0.025
    walk: str = "bilby"
    dlogz: float = 0.1
    checkpoint_seconds: float = field(default=300.0, compare=False)

    def __post_init__(self) -> None:
        check_nested_settings("pe", self)
        if self.walk not in ("bilby", "subspace"):
            raise InputError(f"pe.walk is {self.walk!r}; choose from bilby, subspace")
        # At the lowest epsilon there are as many bins as a segment has frequencies.
        require_at_least("pe", self, samples=2, epsilon=1e-3)
        require_at_most("pe", self, samples=MOST_SAMPLES, epsilon=1)

    def sample(
        self,
        event: EventData,
        priors: EventPriors,
        refinement: int,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> EventPosterior:
        """The posterior, with `epsilon` halved `refinement` times."""
        sampler = DynestySampler(
            self.live_points, self.accepted_steps, self.dlogz, self.checkpoint_seconds
        )
        average = _Average(priors.luminosity_distance, event.waveform.has_one_harmonic())
        sampled, frame = _sampled_priors(event, priors, average)
        likelihood = bilby_likelihood(event, self.epsilon / 2**refinement, **frame)
        likelihood.compute_log_likelihood_from_snrs = average.ln_likelihood
        queue = sampler.queue() if self.walk == "subspace" else {}
        result, run = sampler.run(likelihood, sampled, rng, checkpoint, use_ratio=True, **queue)
        weights = result.nested_samples.pop("weights").to_numpy()
        rows, weights = thin(rng, weights / weights.sum(), self.samples)
        points = [
            average.completed(likelihood, average.fixed | point, rng)
            for point in result.nested_samples.iloc[rows].to_dict("records")
        ]
        return EventPosterior(
            {name: np.array([p[name] for p in points]) for name in (*PARAMETERS, "ln_likelihood")},
            weights,
            float(result.log_evidence),
            float(result.log_evidence_err),
            int(result.num_likelihood_evaluations),
            likelihood.number_of_bins + 1,
            nested_problems(run, "pe"),
        ).thinned(rng, self.samples)


class _Average:
    """The likelihood's average over the distance and, where it can be, the phase.

    bilby's own takes minutes to tabulate, and draws phases from a grid coarser than their spread.
    """

    def __init__(self, distances: tuple[float, float], over_phase: bool) -> None:
        self.over_phase = over_phase
        self.fixed = {"luminosity_distance": 1.0} | ({"phase": 0.0} if over_phase else {})
        count = round(np.log(distances[1] / distances[0]) / _LN_DISTANCE_STEP) + 2
        self._edges = np.geomspace(*distances, count)
        self._scales = 2 / (self._edges[1:] + self._edges[:-1])
        self._ln_shares = np.log(np.diff(self._edges) / np.ptp(distances))

    def _ln_terms(self, overlap: complex, squared_snr: float) -> np.ndarray:
        fits = (abs(overlap) if self.over_phase else overlap.real) * self._scales
        if self.over_phase:
            fits += np.log(i0e(fits))
        return fits - squared_snr / 2 * self._scales**2 + self._ln_shares

    def ln_likelihood(self, snrs: Any, parameters: object = None) -> float:
        terms = self._ln_terms(snrs.d_inner_h, snrs.optimal_snr_squared)
        return float((top := terms.max()) + np.log(np.exp(terms - top).sum()))

    def completed(
        self, likelihood: Any, point: dict[str, float], rng: np.random.Generator
    ) -> dict[str, float]:
        """A sample with draws of what was averaged out, and its ln L as the bins give it."""
        point |= likelihood.get_sky_frame_parameters(point)
        if self.over_phase:
            point["psi"] += np.pi / 2 * rng.integers(2)
        signal = likelihood.waveform_generator.frequency_domain_strain(point)
        parts = [
            likelihood.calculate_snrs(signal, detector, parameters=point)
            for detector in likelihood.interferometers
        ]
        overlap = sum(part.d_inner_h for part in parts)
        squared_snr = sum(part.optimal_snr_squared for part in parts)
        cell = resample(rng, self._ln_terms(overlap, squared_snr), 1)[0]
        distance = rng.uniform(*self._edges[cell : cell + 2])
        if self.over_phase:
            twice = rng.vonmises(np.angle(overlap), abs(overlap) / distance)
            point["phase"] = (twice / 2) % np.pi + np.pi * rng.integers(2)
            overlap *= np.exp(-1j * twice)
        ln_likelihood = overlap.real / distance - squared_snr / distance**2 / 2
        return point | {"luminosity_distance": distance, "ln_likelihood": ln_likelihood}


def _sampled_priors(
    event: EventData, priors: EventPriors, average: _Average
) -> tuple[Any, dict[str, Any]]:
    """The priors in the coordinates that dynesty walks in, and bilby's options for those."""
    kinds, sampled = quiet_bilby().core.prior, bilby_priors(priors)
    sampled.update({name: kinds.DeltaFunction(value) for name, value in average.fixed.items()})
    if average.over_phase:
        # A quarter turn of psi only flips the sign, as one of the phase does.
        sampled["psi"] = kinds.Uniform(0, np.pi / 2, boundary="periodic")
    return sampled, _detector_frame(event, priors, sampled)


def _detector_frame(event: EventData, priors: EventPriors, sampled: Any) -> dict[str, Any]:
    """Walk in the delay between two detectors and the arrival at one, which the data measure."""
    if len(names := event.network.names) == 1:
        return {}
    kinds = quiet_bilby().core.prior
    del sampled["ra"], sampled["dec"], sampled["geocent_time"]
    arrival = priors.time + event.network.delays(event.near_reference())[0, 0]
    sampled[f"{names[0]}_time"] = kinds.Uniform(
        arrival - TIME_HALF_WIDTH, arrival + TIME_HALF_WIDTH
    )
    sampled["zenith"] = kinds.Sine()
    sampled["azimuth"] = kinds.Uniform(0, 2 * np.pi, boundary="periodic")
    return {"reference_frame": list(names[:2]), "time_reference": names[0]}


def bilby_priors(priors: EventPriors) -> Any:
    """The same priors as bilby's objects."""
    kinds = quiet_bilby().core.prior
    ranges = dict.fromkeys(("a_1", "a_2"), (0.0, 1.0))
    ranges |= dict.fromkeys(("cos_tilt_1", "cos_tilt_2"), (-1.0, 1.0))
    ranges |= {name: ends for name, ends in vars(priors).items() if name != "time"}
    ranges["geocent_time"] = priors.time - TIME_HALF_WIDTH, priors.time + TIME_HALF_WIDTH
    return kinds.PriorDict(
        {name: kinds.Uniform(*ends) for name, ends in ranges.items()}
        | {name: kinds.Uniform(0, period, boundary="periodic") for name, period in PERIODS.items()}
        | {"dec": kinds.Cosine(), "theta_jn": kinds.Sine()}
    )


def bilby_likelihood(event: EventData, epsilon: float, **options: Any) -> Any:
    """bilby's relative-binning likelihood of the event's strain, about its reference."""
    gw, segment, waveform = quiet_bilby().gw, event.segment, event.waveform
    bins = segment.bins
    top = 2 ** int(bins[-1]).bit_length()
    rate, detectors = 2 * top / segment.duration, []
    for name, strain, psd in zip(event.network.names, segment.strain, segment.psds, strict=True):
        detector, padded = gw.detector.get_empty_interferometer(name), np.zeros(top + 1, complex)
        padded[bins] = strain
        detector.power_spectral_density = gw.detector.PowerSpectralDensity(
            frequency_array=segment.frequencies, psd_array=psd
        )
        detector.minimum_frequency, detector.maximum_frequency = segment.frequencies[[0, -1]]
        detector.set_strain_data_from_frequency_domain_strain(
            padded, rate, segment.duration, segment.start_time
        )
        detectors.append(detector)
    arguments = {
        "waveform_approximant": waveform.approximant,
        "reference_frequency": waveform.f_reference,
        "minimum_frequency": waveform.f_low,
    }
    if waveform.takes_precession_version:
        arguments["PhenomXPrecVersion"] = waveform.precession_version
    generator = gw.WaveformGenerator(
        segment.duration,
        rate,
        segment.start_time,
        frequency_domain_source_model=gw.source.lal_binary_black_hole_relative_binning,
        waveform_arguments=arguments,
    )
    fiducial = {name: event.reference[name] for name in PARAMETERS}
    return _with_whole_norm(gw.likelihood.RelativeBinningGravitationalWaveTransient)(
        detectors, generator, fiducial_parameters=fiducial, epsilon=epsilon, **options
    )


def _with_whole_norm(binning: Any) -> Any:
    """bilby leaves the square of the ratio's slope out of a waveform's norm.

    Far from the reference, that makes false peaks which can outgrow the posterior's own.
    """

    class WholeNorm(binning):
        def compute_summary_data(self) -> None:
            super().compute_summary_data()
            self.second_moments, starts = {}, self.bin_inds[:-1] - self.bin_inds[0]
            rows = slice(self.bin_inds[0], self.bin_inds[-1])
            middles = np.repeat(self.bin_centers, np.diff(self.bin_inds))
            for detector in self.interferometers:
                powers = np.abs(self.per_detector_fiducial_waveforms[detector.name][rows]) ** 2
                powers *= 4 / detector.duration / detector.power_spectral_density_array[rows]
                offsets = detector.frequency_array[rows] - middles
                self.second_moments[detector.name] = np.add.reduceat(powers * offsets**2, starts)

        def compute_waveform_ratio_per_interferometer(self, *args: Any, **named: Any) -> Any:
            ratios = super().compute_waveform_ratio_per_interferometer(*args, **named)
            self.slopes = ratios[1]
            return ratios

        def calculate_snrs(
            self, waveform_polarizations: Any, interferometer: Any, **named: Any
        ) -> Any:
            snrs = super().calculate_snrs(waveform_polarizations, interferometer, **named)
            snrs.optimal_snr_squared += (
                self.second_moments[interferometer.name] @ np.abs(self.slopes) ** 2
            )
            return snrs

    return WholeNorm
