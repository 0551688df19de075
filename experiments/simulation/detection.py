"""Which sources are found, by their network matched-filter SNR.

With the true template in Gaussian noise, a detector's complex SNR is exactly its optimal SNR
plus a unit normal in each quadrature. Drawing that noise first shows which sources could pass
the threshold at all, and only those need a waveform.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from experiments.errors import InputError, require_at_least, require_at_most
from experiments.models.components.base import Samples
from experiments.seeding import stream
from experiments.simulation.instrument import Instrument
from experiments.simulation.sources import Population
from experiments.simulation.strain import simulate_segment
from experiments.simulation.waveforms import rows_of

#: Sources are drawn in chunks of this size, each from its own random stream.
CHUNK = 50_000

#: What is counted for every chunk.
COUNTS = {
    "drawn": "sources drawn",
    "found": "sources found",
    "waveforms": "sources whose waveform was needed",
    "waveform_failures": "sources whose waveform LAL could not generate",
    "ceiling_breaches": "sources louder than their bound, which was then raised",
    "best_case_passed": "sources that pass the best-case cut",
    "best_case_lost": "sources above the threshold that fail the best-case cut",
}

_CHOICES = {
    "kind": ("analytic", "strain"),
    "statistic": ("complex", "real"),
    "prefilter": ("safe", "best_case", "none"),
}
# Even the planned detectors see hardly a source this loud.
_HIGHEST_THRESHOLD = 1e4
# Real noise is not known beforehand: allow for all but this share of it.
_NOISE_ALLOWANCE = 1e-9
# A breach smaller than this, in SNR, changes nothing that could be measured.
_NEGLIGIBLE_SNR = 1e-3


@dataclass(frozen=True)
class DetectionRule:
    """A source is found when its observed network SNR exceeds the threshold."""

    kind: str = "analytic"
    threshold: float = 11.0
    statistic: str = "complex"
    prefilter: str = "safe"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"snr.{name} is {value!r}; choose from {', '.join(choices)}")
        require_at_least("snr", self, threshold=0)
        require_at_most("snr", self, threshold=_HIGHEST_THRESHOLD)

    def degrees_of_freedom(self, detectors: int) -> int:
        """The number of unit normals in the statistic."""
        return detectors * (2 if self.statistic == "complex" else 1)

    def observed(self, snrs: np.ndarray) -> np.ndarray:
        """The network statistic from complex SNRs shaped (source, detector)."""
        squares = snrs.real**2 + snrs.imag**2 if self.statistic == "complex" else snrs.real**2
        return np.sqrt(squares @ np.ones(snrs.shape[1]))


@dataclass(frozen=True)
class Campaign:
    """An endless sequence of sources, each found or missed. `purpose` separates random streams."""

    population: Population
    rule: DetectionRule
    purpose: str
    seed: int

    @property
    def noise_seed(self) -> int:
        """The seed of the strain noise."""
        return int(stream(self.seed, f"{self.purpose} noise").integers(2**53))

    def search(
        self, instrument: Instrument, start: int, stop: int
    ) -> tuple[dict[str, np.ndarray], Counter[str]]:
        """The found ones among sources `start` to `stop`, and the `COUNTS`."""
        parts, counts = [], Counter(dict.fromkeys(COUNTS, 0))
        for first in range(start - start % CHUNK, stop, CHUNK):
            rng = stream(self.seed, self.purpose, first // CHUNK)
            sources = self.population.draw(rng, CHUNK)
            sources["draw_index"] = np.arange(first, first + CHUNK, dtype=float)
            normals = rng.standard_normal((CHUNK, len(instrument.network.names), 2))
            sources["noise"] = normals.view(complex)[..., 0]
            wanted = rows_of(sources, slice(max(start - first, 0), stop - first))
            parts.append(self._search_chunk(instrument, wanted, counts))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, counts

    def _search_chunk(
        self, instrument: Instrument, sources: Samples, counts: Counter[str]
    ) -> dict[str, np.ndarray]:
        headroom = np.inf if self.rule.prefilter == "none" else 1.0
        while True:
            rows, patterns, bounds = self._candidates(instrument, sources, headroom)
            candidates = rows_of(sources, rows)
            optimal, noise = self._measure(instrument, candidates, patterns)
            # Every waveform tests the bound. If it ever fails, the chunk is searched again.
            breached = optimal > bounds + _NEGLIGIBLE_SNR
            if not breached.any():
                break
            counts["ceiling_breaches"] += int(breached.any(axis=1).sum())
            headroom *= 1.2 * np.max(optimal[breached] / bounds[breached])

        snr = self.rule.observed(optimal + noise)
        best_case = instrument.ceiling.best_case(sources) >= self.rule.threshold
        found = snr > self.rule.threshold
        counts["best_case_lost"] += int(np.sum(found & ~best_case[rows]))
        if self.rule.prefilter == "best_case":
            found &= best_case[rows]
        counts.update(
            drawn=best_case.size,
            found=int(found.sum()),
            waveforms=rows.size,
            waveform_failures=int(np.isnan(snr).sum()),
            best_case_passed=int(best_case.sum()),
        )
        measured = {"optimal_snr": np.linalg.norm(optimal, axis=1), "snr": snr, "noise": noise}
        return rows_of(candidates | measured, found)

    def _candidates(
        self, instrument: Instrument, sources: Samples, headroom: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that could be found, their antenna patterns and their bounds per detector."""
        rule, noise = self.rule, sources["noise"]
        if np.isinf(headroom):
            patterns = instrument.network.antenna_patterns(sources)
            return np.arange(len(noise)), patterns, np.full(noise.shape, np.inf)
        threshold = rule.threshold
        if rule.kind == "strain":
            freedom = rule.degrees_of_freedom(noise.shape[1])
            threshold -= np.sqrt(chdtri(freedom, _NOISE_ALLOWANCE))
            noise = np.zeros_like(noise)
        reach = headroom * instrument.ceiling.rough(sources) + rule.observed(noise)
        rows = np.flatnonzero(reach > threshold)
        near, noise = rows_of(sources, rows), noise[rows]
        patterns = instrument.network.antenna_patterns(near)
        bounds = headroom * instrument.ceiling.tight(near, patterns)
        # Against noise of the opposite sign, silence may be louder than the bound.
        loudest = np.where(bounds > -2 * noise.real, bounds, 0) + noise
        possible = rule.observed(loudest) > threshold
        return rows[possible], patterns[possible], bounds[possible]

    def _measure(
        self, instrument: Instrument, sources: Samples, patterns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The optimal SNR and the complex noise on it, per source and detector."""
        if self.rule.kind == "analytic":
            return instrument.optimal_snrs(sources, patterns), sources["noise"]
        optimal, observed = np.empty(patterns.shape[:2]), np.empty(patterns.shape[:2], complex)
        for row in range(len(patterns)):
            source = {name: column[row] for name, column in sources.items() if name != "noise"}
            segment = simulate_segment(instrument, source, self.noise_seed)
            optimal[row], observed[row] = segment.matched_filter()
        return optimal, observed - optimal
