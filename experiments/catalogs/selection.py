"""The one rule that selects both events and injections."""

from dataclasses import dataclass

import numpy as np

from experiments.errors import InputError, setting


@dataclass(frozen=True)
class Rule:
    """Below `max_far` a year or, where no FAR is used or recorded, above `min_snr`."""

    max_far: float | None = None
    min_snr: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"{setting(Rule, name)} must be positive and finite, got {value}")

    def __bool__(self) -> bool:
        return self != Rule()

    def passes(self, far: np.ndarray, snr: np.ndarray) -> np.ndarray:
        """NaN stands for a statistic that is not recorded."""
        by_snr = snr > (self.min_snr or np.inf)
        return (
            by_snr if self.max_far is None else np.where(np.isnan(far), by_snr, far < self.max_far)
        )


@dataclass(frozen=True)
class InjectionScope:
    """When the injections were made, and on what they are cut. Events must match both.

    Attributes
    ----------
    spans
        The GPS ranges that the injections cover; none if that is unknown.
    release
        Whether the file is one of the LVK's, whose spans are whole observing runs.
    snr_until
        The GPS time up to which injections without a FAR occur; None if all have one.
    """

    spans: tuple[tuple[float, float], ...] = ()
    release: bool = False
    snr_until: float | None = None

    def excludes(self, time: float) -> bool:
        """Whether a known time lies in none of the known spans."""
        known = bool(self.spans) and not np.isnan(time)
        return known and not any(start <= time <= end for start, end in self.spans)

    def cuts_on_snr(self, time: float) -> bool:
        """Whether injections at a time, which may be NaN, can lack a FAR."""
        return self.snr_until is not None and not time > self.snr_until
