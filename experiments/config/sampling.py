"""The settings of the samplers, for population fits and for single events."""

from dataclasses import dataclass

from omegaconf import II

from experiments.config.choice import Choice


@dataclass
class SamplerConfig(Choice):
    """Settings of all samplers; each reads its own."""

    draws: int = II(".effective_samples")
    effective_samples: int = 5000
    repeats: int = 2
    max_calls: int = 2_000_000
    live_points: int = 500
    accepted_steps: int = 20
    dlogz: float = 0.1
    checkpoint_seconds: float = 300.0


@dataclass
class PeConfig(Choice):
    """Parameter estimation of mock events. Without `samples`, a fit makes what its truth needs."""

    samples: int | None = None
    waveform: str | None = None
    effective_samples: int | None = II(".samples")
    max_calls: int = 2_000_000
    live_points: int = 4000
    accepted_steps: int = 60
    walk: str = "bilby"
    epsilon: float = 0.025
    dlogz: float = 0.1
    checkpoint_seconds: float = 300.0
