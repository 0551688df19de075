"""Parameter estimation with bilby and dynesty, and relative binning as in arXiv:2510.06220.

bilby has no type annotations, so its objects are `Any`.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy.special import i0e

from experiments import sampler_defaults as defaults
from experiments.errors import InputError, require_at_least, require_at_most, setting
from experiments.pe.bilby_likelihood import bilby_likelihood
from experiments.pe.event import PARAMETERS, EventData
from experiments.pe.posterior import MOST_SAMPLES, EventPosterior
from experiments.pe.priors import TIME_HALF_WIDTH, EventPriors
from experiments.sampling import Checkpointer
from experiments.sampling.nested.checks import nested_problems
from experiments.sampling.nested.running import (
    WALKS,
    NestedSettings,
    check_nested_settings,
    quiet_bilby,
    run_dynesty,
)
from experiments.sampling.weights import resample, thin
from experiments.simulation.sources import PERIODS

# A posterior of the distance is about 1 / SNR wide, given the rest.
_LN_DISTANCE_STEP = 0.004


@dataclass(frozen=True)
class BilbyPe:
    """Nested sampling of bilby's relative-binning likelihood.

    Attributes
    ----------
    samples
        The number of rows to keep.
    live_points, accepted_steps, dlogz, checkpoint_seconds
        As in `experiments.sampling.DynestySampler`.
    epsilon
        The dephasing that is allowed within one frequency bin.
    walk
        "bilby" for its acceptance walk, or "subspace" for the quicker one of the fits.
    stock
        Whether to run both libraries unpatched. dynesty then samples all 15 parameters. Otherwise
        the likelihood is averaged over the distance and the phase here, and its norm has one more
        term.
    """

    kind: ClassVar[str] = "bilby"

    samples: int = defaults.EVENT_SAMPLES
    live_points: int = defaults.EVENT_LIVE_POINTS
    accepted_steps: int = defaults.BILBY_ACCEPTED_STEPS
    epsilon: float = defaults.BINNING_EPSILON
    walk: str = defaults.EVENT_WALK
    dlogz: float = defaults.DLOGZ
    checkpoint_seconds: float = field(default=defaults.CHECKPOINT_SECONDS, compare=False)
    stock: bool = defaults.STOCK

    def __post_init__(self) -> None:
        check_nested_settings(BilbyPe, self)
        walk_key = setting(BilbyPe, "walk")
        if self.walk not in WALKS:
            raise InputError(f"{walk_key} is {self.walk!r}; choose from {', '.join(WALKS)}")
        if self.stock and self.walk != "bilby":
            raise InputError(
                f"{walk_key} is {self.walk}, but with {setting(BilbyPe, 'stock')} it is bilby's own"
            )
        # At the lowest epsilon there are as many bins as a segment has frequencies.
        require_at_least(BilbyPe, self, samples=2, epsilon=1e-3)
        require_at_most(BilbyPe, self, samples=MOST_SAMPLES, epsilon=1)

    def sample(
        self,
        event: EventData,
        priors: EventPriors,
        refinement: int,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> EventPosterior:
        """Sample an event's posterior.

        Parameters
        ----------
        event, priors
            The strain, and the priors of its source.
        refinement
            How many times to halve `epsilon`.
        rng
            The source of all random numbers.
        checkpoint
            Where to save the state, and where to resume from.

        Returns
        -------
        EventPosterior
            The samples. If they have not converged, its `problems` say why.
        """
        sampled = bilby_priors(priors)
        average = None
        if not self.stock:
            average = _Average(priors.luminosity_distance, event.waveform.has_one_harmonic())
            sampled.update(average.priors())
        frame = _detector_frame(event, priors, sampled)
        likelihood = bilby_likelihood(event, self.epsilon / 2**refinement, self.stock, **frame)
        if average is not None:
            likelihood.compute_log_likelihood_from_snrs = average.ln_likelihood
        settings = NestedSettings(
            self.live_points, self.accepted_steps, self.dlogz, self.checkpoint_seconds, self.walk
        )
        result, run = run_dynesty(settings, likelihood, sampled, rng, checkpoint, use_ratio=True)

        weights = result.nested_samples.pop("weights").to_numpy()
        rows, weights = thin(rng, weights / weights.sum(), self.samples)
        points = []
        for point in result.nested_samples.iloc[rows].to_dict("records"):
            point |= likelihood.get_sky_frame_parameters(point)
            if average is None:
                points.append(point | {"ln_likelihood": point["log_likelihood"]})
            else:
                points.append(average.completed(likelihood, average.fixed | point, rng))
        return EventPosterior(
            {name: np.array([p[name] for p in points]) for name in (*PARAMETERS, "ln_likelihood")},
            weights,
            float(result.log_evidence),
            float(result.log_evidence_err),
            int(result.num_likelihood_evaluations),
            likelihood.number_of_bins + 1,
            nested_problems(run, BilbyPe),
        ).thinned(rng, self.samples)


class _Average:
    """The likelihood's average over the distance and, where it can be, the phase.

    bilby's own takes minutes to tabulate, and draws phases from a grid coarser than their spread.
    """

    def __init__(self, distances: tuple[float, float], over_phase: bool) -> None:
        self.over_phase = over_phase
        self.fixed = {"luminosity_distance": 1.0}
        if over_phase:
            self.fixed["phase"] = 0.0
        count = round(np.log(distances[1] / distances[0]) / _LN_DISTANCE_STEP) + 2
        self._edges = np.geomspace(*distances, count)
        self._scales = 2 / (self._edges[1:] + self._edges[:-1])
        self._ln_shares = np.log(np.diff(self._edges) / np.ptp(distances))

    def priors(self) -> dict[str, Any]:
        """Give the priors that differ from those of all 15 parameters."""
        kinds = quiet_bilby().core.prior
        priors = {name: kinds.DeltaFunction(value) for name, value in self.fixed.items()}
        if self.over_phase:
            # A quarter turn of psi only flips the sign, as one of the phase does.
            priors["psi"] = kinds.Uniform(0, np.pi / 2, boundary="periodic")
        return priors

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
    """Give an event's priors as a `PriorDict` of bilby's, over the 15 parameters."""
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
