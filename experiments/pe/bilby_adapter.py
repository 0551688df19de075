"""`pe=bilby`: the field's standard stack, with relative binning as in arXiv:2510.06220."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from experiments.errors import InputError, require_at_least
from experiments.pe.event import PARAMETERS, Event
from experiments.pe.posterior import EventPosterior
from experiments.pe.priors import TIME_REACH, EventPriors
from experiments.sampling import Checkpoint, DynestySampler
from experiments.sampling.nested import quiet_bilby
from experiments.simulation.sources import PERIODS


@dataclass(frozen=True)
class BilbyPe:
    """dynesty on all 15 parameters. `epsilon` is the dephasing that a frequency bin may have."""

    samples: int = 15_000
    live_points: int = 4000
    accepted_steps: int = 60
    epsilon: float = 0.025
    dlogz: float = 0.1
    checkpoint_seconds: float = field(default=300.0, compare=False)

    def __post_init__(self) -> None:
        require_at_least("pe", self, live_points=50, accepted_steps=1, checkpoint_seconds=0)
        for name in ("epsilon", "dlogz"):
            if not 0 < (value := getattr(self, name)) <= 1:
                raise InputError(f"pe.{name} must be above 0 and at most 1, got {value}")

    def sample(
        self,
        event: Event,
        priors: EventPriors,
        refinement: int,
        rng: np.random.Generator,
        checkpoint: Checkpoint | None = None,
    ) -> EventPosterior:
        """The posterior, with `epsilon` halved `refinement` times."""
        likelihood = bilby_likelihood(event, self.epsilon / 2**refinement)
        sampler = DynestySampler(
            self.live_points, self.accepted_steps, self.dlogz, self.checkpoint_seconds
        )
        result = sampler.run(likelihood, bilby_priors(priors), rng, checkpoint, use_ratio=True)
        nested = result.nested_samples[result.nested_samples["weights"] > 1e-12]
        samples = {name: nested[name].to_numpy() for name in PARAMETERS}
        weights = nested["weights"].to_numpy()
        return EventPosterior(
            samples | {"ln_likelihood": nested["log_likelihood"].to_numpy()},
            weights / weights.sum(),
            float(result.log_evidence),
            float(result.log_evidence_err),
            int(result.num_likelihood_evaluations),
            likelihood.number_of_bins + 1,
        ).thinned(rng, self.samples)


def bilby_priors(priors: EventPriors) -> Any:
    """The same priors as bilby's objects."""
    kinds = quiet_bilby().core.prior
    ranges = dict.fromkeys(("a_1", "a_2"), (0.0, 1.0))
    ranges |= dict.fromkeys(("cos_tilt_1", "cos_tilt_2"), (-1.0, 1.0))
    ranges |= {name: ends for name, ends in vars(priors).items() if name != "time"}
    ranges["geocent_time"] = priors.time - TIME_REACH, priors.time + TIME_REACH
    return kinds.PriorDict(
        {name: kinds.Uniform(*ends) for name, ends in ranges.items()}
        | {name: kinds.Uniform(0, period, boundary="periodic") for name, period in PERIODS.items()}
        | {"dec": kinds.Cosine(), "theta_jn": kinds.Sine()}
    )


def bilby_likelihood(event: Event, epsilon: float) -> Any:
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
    return gw.likelihood.RelativeBinningGravitationalWaveTransient(
        detectors, generator, fiducial_parameters=fiducial, epsilon=epsilon
    )
