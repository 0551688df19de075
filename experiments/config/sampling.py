"""The settings of the samplers, for population fits and for single events."""

from dataclasses import dataclass

from omegaconf import II

from experiments import sampler_defaults as defaults
from experiments.config.choice import Choice


@dataclass
class SamplerConfig(Choice):
    """The group `sampler`. Each sampler reads the keys that are fields of its class.

    Attributes
    ----------
    draws
        The number of equal-weight draws that a fit stores. If unset, it follows from the sampler.
    effective_samples
        If unset, it is the sampler's own default.
    repeats, max_calls
        See `experiments.sampling.AdaptiveSampler`.
    chains, max_r_hat
        See `experiments.sampling.GradientSampler`.
    live_points, accepted_steps, dlogz, stock
        See `experiments.sampling.DynestySampler`.
    checkpoint_seconds
        The time between checkpoints.
    """

    draws: int | None = None
    effective_samples: int | None = None
    repeats: int = defaults.REPEATS
    chains: int = defaults.CHAINS
    max_r_hat: float = defaults.MAX_R_HAT
    max_calls: int = defaults.MAX_CALLS
    live_points: int = defaults.LIVE_POINTS
    accepted_steps: int | None = None
    dlogz: float = defaults.DLOGZ
    stock: bool = defaults.STOCK
    checkpoint_seconds: float = defaults.CHECKPOINT_SECONDS


@dataclass
class PeConfig(Choice):
    """The group `pe`. Each method reads the keys that are fields of its class.

    Attributes
    ----------
    samples
        The number of samples of each event. If unset, a fit makes as many as its truth needs.
    waveform
        The approximant of the analysis. If unset, it is that of the simulation.
    effective_samples, max_calls
        See `experiments.pe.fast.FastPe`.
    live_points, accepted_steps, walk, epsilon, dlogz, stock
        See `experiments.pe.bilby_adapter.BilbyPe`.
    checkpoint_seconds
        The time between checkpoints.
    """

    samples: int | None = None
    waveform: str | None = None
    effective_samples: int | None = II(".samples")
    max_calls: int = defaults.MAX_CALLS
    live_points: int = defaults.EVENT_LIVE_POINTS
    accepted_steps: int = defaults.BILBY_ACCEPTED_STEPS
    walk: str = defaults.EVENT_WALK
    epsilon: float = defaults.BINNING_EPSILON
    dlogz: float = defaults.DLOGZ
    stock: bool = defaults.STOCK
    checkpoint_seconds: float = defaults.CHECKPOINT_SECONDS
