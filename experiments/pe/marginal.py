"""The likelihood of a waveform, averaged over sky, time, polarisation, distance and phase.

One waveform serves all of those, through matrix products. The average is an
unbiased Monte Carlo estimate, so importance weights that use it stay exact.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e, logsumexp

from experiments.models.components.base import Samples
from experiments.pe.heterodyne import (
    TABLE_HALF_WIDTH,
    Heterodyne,
    pattern_products,
    polarisation_powers,
)
from experiments.pe.priors import TIME_HALF_WIDTH, EventPriors
from experiments.pe.sky import SkyProposal
from experiments.sampling.weights import capped, resample
from experiments.simulation.waveforms import rows_of

_WAVEFORMS, _FEWEST_PLACES, _MOST_PLACES = 128, 512, 8192
# The sky proposal learns from some recent waveforms, each time that the calls have tripled.
_FIRST_LESSON, _RECENT_BATCHES, _LEARNED_WAVEFORMS = 6000, 16, 8
# One learned from poor fits gives averages that are mostly too low. Fits this far below the best
# in ln L teach nothing, and fits this far above the last lesson's bring the next one forward.
_FIT_GAP, _SOONEST_LESSON = 3.0, 1.2
# A batch's waveforms share their places, and would share their errors too if few counted.
_FEWEST_EFFECTIVE_PLACES = _WAVEFORMS
# Strain at 1 Mpc is scaled to about 1, for float32.
_STRAIN_SCALE = 1e-19
# Where the distance prior rules out every draw, this far below the best fit still guides a search.
_FLOOR = 60.0


class MarginalLikelihood:
    """Averages over the six extrinsic parameters, and draws one set of them per waveform."""

    def __init__(
        self, heterodyne: Heterodyne, priors: EventPriors, rng: np.random.Generator
    ) -> None:
        self._heterodyne, self._priors, self._rng = heterodyne, priors, rng
        self._sky = SkyProposal.of(heterodyne, np.empty((0, 2, heterodyne.nodes.size)))
        self._places, self._calls, self._best_fit = _FEWEST_PLACES, 0, -np.inf
        self._lesson_calls, self._lesson_fit = 0, np.inf
        self._recent: list[tuple[np.ndarray, ...]] = []
        overlaps = heterodyne.overlaps * _STRAIN_SCALE
        self._overlaps = jnp.asarray(np.concatenate([overlaps.real, overlaps.imag], -1), np.float32)

    def __call__(self, intrinsic: Samples) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The ln of the averages, and the draws with the `ln_likelihood` at each."""
        starts = range(0, len(intrinsic["chirp_mass"]), _WAVEFORMS)
        parts = [self._batch(rows_of(intrinsic, slice(s, s + _WAVEFORMS))) for s in starts]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return joined.pop("ln_average"), joined

    def _batch(self, intrinsic: Samples) -> dict[str, np.ndarray]:
        heterodyne, rng = self._heterodyne, self._rng
        ratios, leads = heterodyne.ratios(intrinsic)
        count, places = len(ratios), self._places
        sources, arrivals, priors_over_proposal = self._sky.draw(rng, places)
        per_waveform = (
            np.concatenate([ratios.real, ratios.imag], -1) / _STRAIN_SCALE,
            polarisation_powers(ratios) @ heterodyne.norms.T,
            leads,
            rng.random(count),
        )
        per_place = (
            (arrivals + TABLE_HALF_WIDTH) / heterodyne.step,
            patterns := heterodyne.event.network.antenna_patterns(sources),
            pattern_products(patterns),
            sources["offset"],
            np.log(priors_over_proposal / places),
            rng.standard_normal(places),
        )
        with jax.enable_x64(False):
            results = _average(
                self._overlaps,
                [np.resize(x.astype(np.float32), (_WAVEFORMS, *x.shape[1:])) for x in per_waveform],
                [x.astype(np.float32) for x in per_place],
                self._priors.luminosity_distance,
            )
        table = np.array(results, float)[:, :count]
        ln_average, effective, place, angle, snr, optimal, distance = table
        self._learn(ratios, ln_average, effective)
        drawn = rows_of(sources, place.astype(int))
        twice = rng.vonmises(angle, np.maximum(snr * optimal, 0))
        return {
            **{name: drawn[name] for name in ("ra", "dec", "psi")},
            "geocent_time": heterodyne.centre + (drawn["offset"] + leads),
            "luminosity_distance": distance,
            "phase": (twice / 2) % np.pi + np.pi * rng.integers(2, size=count),
            "optimal_snr": optimal,
            "ln_likelihood": snr * optimal * np.cos(twice - angle) - optimal**2 / 2,
            "ln_average": ln_average,
        }

    def _learn(self, *batch: np.ndarray) -> None:
        """Adapt the draws to past waveforms, which leaves every later average unbiased."""
        self._recent.append(batch)
        self._calls += len(batch[0])
        if len(self._recent) < _RECENT_BATCHES:
            return
        ratios, ln_averages, effective = map(np.concatenate, zip(*self._recent, strict=True))
        # A median, since one batch's shared places can lift all of its averages.
        fit = np.median([np.quantile(averages, 0.9) for _, averages, _ in self._recent])
        self._recent.clear()
        self._best_fit = max(self._best_fit, fit)
        if fit < self._best_fit - _FIT_GAP:
            return
        ln_weights = capped(ln_averages, 8 * _LEARNED_WAVEFORMS)
        growth = _SOONEST_LESSON if fit > self._lesson_fit + _FIT_GAP else 3
        if self._calls >= max(growth * self._lesson_calls, _FIRST_LESSON):
            self._lesson_calls, self._lesson_fit = self._calls, fit
            rows = resample(self._rng, ln_weights, _LEARNED_WAVEFORMS)
            self._sky = SkyProposal.of(self._heterodyne, ratios[rows])
        elif self._lesson_calls:
            typical = np.median(effective[resample(self._rng, ln_weights, 64)])
            efficiency, self._places = typical / self._places, _FEWEST_PLACES
            while (
                self._places < _MOST_PLACES and efficiency * self._places < _FEWEST_EFFECTIVE_PLACES
            ):
                self._places *= 2


@jax.jit
def _average(
    table: jax.Array,
    per_waveform: list[jax.Array],
    per_place: list[jax.Array],
    distances: tuple[float, float],
) -> list[jax.Array]:
    """Per waveform: the ln average, its effective places, and the values at one drawn by weight."""
    ratios, powers, leads, uniforms = per_waveform
    rows, patterns, products, offsets, ln_ratios, normals = per_place
    whole = jnp.floor(rows)
    x, whole, detectors = rows - whole, whole.astype(int), jnp.arange(len(table))
    lagrange = (
        -x * (x - 1) * (x - 2) / 6,
        (x + 1) * (x - 1) * (x - 2) / 2,
        -(x + 1) * x * (x - 2) / 2,
        (x + 1) * x * (x - 1) / 6,
    )
    arriving = sum(w[..., None] * table[detectors, whole + i] for i, w in enumerate(lagrange, -1))
    data = jnp.sum(patterns[..., None] * arriving[:, :, None], axis=1).reshape(len(rows), -1)  # type: ignore[index]
    real, imaginary = jnp.split(ratios, 2, axis=-1)
    both = jnp.stack([ratios, jnp.concatenate([-imaginary, real], -1)]).reshape(2, len(ratios), -1)
    cosines, sines = jnp.matmul(both, data.T, precision="highest")
    sigmas = jnp.sqrt(
        jnp.maximum(jnp.einsum("wkd,pdk->wp", powers, products, precision="highest"), 1e-12)
    )

    snrs = jnp.sqrt(cosines**2 + sines**2) / sigmas
    # Given the matched-filter SNR, the likelihood is nearly a unit normal in the optimal one.
    optimal = jnp.abs(snrs + normals)
    folded = 1 + jnp.exp(-2 * snrs * optimal)
    distance = sigmas / optimal
    inside = (distance > distances[0]) & (distance < distances[1])
    inside &= jnp.abs(offsets + leads[:, None]) < TIME_HALF_WIDTH
    factors = np.sqrt(2 * np.pi) * i0e(snrs * optimal) * distance / (optimal * folded)
    ln_terms = snrs**2 / 2 + ln_ratios + jnp.log(factors / (distances[1] - distances[0]))
    ln_terms = jnp.where(inside, ln_terms, snrs**2 / 2 - _FLOOR)
    ln_average = logsumexp(ln_terms, axis=1)
    # In two stages, since a running sum over all places would cost more than the rest.
    weights = jnp.exp(ln_terms - ln_average[:, None]).reshape(len(ratios), 32, -1)
    waveform, sums = jnp.arange(len(ratios)), weights.sum(axis=2)
    ends = jnp.cumsum(sums, axis=1)
    wanted = uniforms * ends[:, -1]
    block = jnp.argmax(ends >= wanted[:, None], axis=1)
    within = jnp.cumsum(weights[waveform, block], axis=1)
    left = jnp.minimum(wanted - (ends - sums)[waveform, block], within[:, -1])
    place = block * weights.shape[2] + jnp.argmax(within >= left[:, None], axis=1)
    angle = jnp.arctan2(sines[waveform, place], cosines[waveform, place])
    at_place = [values[waveform, place] for values in (snrs, optimal, distance)]
    return [ln_average, 1 / jnp.sum(weights**2, axis=(1, 2)), place, angle, *at_place]
