"""Which sources are found, by their network matched-filter SNR.

With the true template in Gaussian noise, a detector's complex SNR is exactly its optimal SNR
plus a unit normal in each quadrature. Drawing that noise first shows which sources could pass
the threshold at all, and only those need a waveform.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from experiments.errors import InputError, require_at_least, require_at_most, setting
from experiments.models.components.base import Samples
from experiments.seeding import stream
from experiments.simulation import defaults
from experiments.simulation.instrument import Instrument
from experiments.simulation.sources import SourcePopulation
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
# After a breach the bound is raised this much further than it was off, so that few repeats follow.
_EXTRA_MARGIN = 1.2


@dataclass(frozen=True)
class DetectionRule:
    """A source is found when its observed network SNR exceeds the threshold.

    Attributes
    ----------
    kind
        "analytic" draws the noise on each SNR, and "strain" filters coloured noise with PyCBC.
    threshold
        The network SNR that a source must exceed.
    statistic
        "complex" takes the modulus of each detector's complex SNR, and "real" its real part.
    prefilter
        Which sources get no waveform: "safe" skips those that cannot pass, "best_case" also those
        that fail the cut of arXiv:2510.06220, and "none" skips none.
    """

    kind: str = "analytic"
    threshold: float = defaults.SNR_THRESHOLD
    statistic: str = defaults.SNR_STATISTIC
    prefilter: str = defaults.PREFILTER

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(
                    f"{setting(DetectionRule, name)} is {value!r}; choose from {', '.join(choices)}"
                )
        require_at_least(DetectionRule, self, threshold=0)
        require_at_most(DetectionRule, self, threshold=_HIGHEST_THRESHOLD)

    def degrees_of_freedom(self, detectors: int) -> int:
        """Count the unit normals in the statistic of so many detectors."""
        return 2 * detectors if self.statistic == "complex" else detectors

    def observed(self, snrs: np.ndarray) -> np.ndarray:
        """Compute the network statistic from complex SNRs shaped (source, detector)."""
        squares = snrs.real**2 + snrs.imag**2 if self.statistic == "complex" else snrs.real**2
        return np.sqrt(squares @ np.ones(snrs.shape[1]))


@dataclass(frozen=True)
class Campaign:
    """An endless sequence of simulated sources, each of which is found or missed.

    Attributes
    ----------
    population, rule
        What the sources are drawn from, and which of them count as found.
    purpose
        "catalog" or "injections". The two have separate random streams.
    seed
        With a source's position in the sequence, it fixes the source and its noise.
    """

    population: SourcePopulation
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
        """Draw the sources from position `start` up to `stop`, and find the loud ones.

        Returns
        -------
        found
            The found sources, with their `draw_index`, `optimal_snr`, observed `snr`, and the
            complex `noise` on each detector's SNR.
        counts
            The `COUNTS`.
        """
        parts = []
        counts = Counter(dict.fromkeys(COUNTS, 0))
        for first in range(start - start % CHUNK, stop, CHUNK):
            rng = stream(self.seed, self.purpose, first // CHUNK)
            sources = self.population.draw(rng, CHUNK)
            sources["draw_index"] = np.arange(first, first + CHUNK, dtype=float)
            normals = rng.standard_normal((CHUNK, len(instrument.network.names), 2))
            sources["noise"] = normals.view(complex)[..., 0]
            wanted = rows_of(sources, slice(max(start - first, 0), stop - first))
            counts["drawn"] += wanted["a_1"].size
            # A model's density in chi_eff and chi_p includes pairs that no spins can have. A fit
            # counts those as mergers that are never found, and so does this.
            if (impossible := np.isnan(wanted["a_1"])).any():
                wanted = rows_of(wanted, ~impossible)
            parts.append(self._search_chunk(instrument, wanted, counts))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, counts

    def _search_chunk(
        self, instrument: Instrument, sources: Samples, counts: Counter[str]
    ) -> dict[str, np.ndarray]:
        """Return the sources that are found, and add to the `counts`."""
        bound_factor = np.inf if self.rule.prefilter == "none" else 1.0
        while True:
            rows, patterns, bounds = self._candidates(instrument, sources, bound_factor)
            candidates = rows_of(sources, rows)
            optimal, noise = self._measure(instrument, candidates, patterns)
            # Every waveform tests the bound. If it ever fails, the chunk is searched again.
            breached = optimal > bounds + _NEGLIGIBLE_SNR
            if not breached.any():
                break
            counts["ceiling_breaches"] += int(breached.any(axis=1).sum())
            bound_factor *= _EXTRA_MARGIN * np.max(optimal[breached] / bounds[breached])

        snr = self.rule.observed(optimal + noise)
        best_case = instrument.snr_bound.best_case(sources) >= self.rule.threshold
        found = snr > self.rule.threshold
        counts["best_case_lost"] += int(np.sum(found & ~best_case[rows]))
        if self.rule.prefilter == "best_case":
            found &= best_case[rows]
        counts.update(
            found=int(found.sum()),
            waveforms=rows.size,
            waveform_failures=int(np.isnan(snr).sum()),
            best_case_passed=int(best_case.sum()),
        )
        measured = {"optimal_snr": np.linalg.norm(optimal, axis=1), "snr": snr, "noise": noise}
        return rows_of(candidates | measured, found)

    def _candidates(
        self, instrument: Instrument, sources: Samples, bound_factor: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find the rows that could pass, their antenna patterns and their bounds per detector."""
        rule = self.rule
        noise = sources["noise"]
        if np.isinf(bound_factor):
            patterns = instrument.network.antenna_patterns(sources)
            return np.arange(len(noise)), patterns, np.full(noise.shape, np.inf)
        threshold = rule.threshold
        if rule.kind == "strain":
            freedom = rule.degrees_of_freedom(noise.shape[1])
            threshold -= np.sqrt(chdtri(freedom, _NOISE_ALLOWANCE))
            noise = np.zeros_like(noise)
        reach = bound_factor * instrument.snr_bound.of_network(sources) + rule.observed(noise)
        rows = np.flatnonzero(reach > threshold)
        near = rows_of(sources, rows)
        noise = noise[rows]
        patterns = instrument.network.antenna_patterns(near)
        bounds = bound_factor * instrument.snr_bound.per_detector(near, patterns)
        # Against noise of the opposite sign, silence may be louder than the bound.
        loudest = np.where(bounds > -2 * noise.real, bounds, 0) + noise
        possible = rule.observed(loudest) > threshold
        return rows[possible], patterns[possible], bounds[possible]

    def _measure(
        self, instrument: Instrument, sources: Samples, patterns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the optimal SNR and the complex noise on it, per source and detector."""
        if self.rule.kind == "analytic":
            return instrument.optimal_snrs(sources, patterns), sources["noise"]
        optimal = np.empty(patterns.shape[:2])
        observed = np.empty(patterns.shape[:2], complex)
        for row in range(len(patterns)):
            source = {name: column[row] for name, column in sources.items() if name != "noise"}
            segment = simulate_segment(instrument, source, self.noise_seed)
            optimal[row], observed[row] = segment.matched_filter()
        return optimal, observed - optimal
