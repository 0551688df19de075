"""The likelihood of a waveform, averaged over sky, time, polarisation, distance and phase.

One waveform serves all of those, through matrix products. The average is an
unbiased Monte Carlo estimate, so importance weights that use it stay exact.
"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e, logsumexp

from experiments.models.components.base import Samples
from experiments.padding import padded
from experiments.pe.heterodyne import (
    TABLE_HALF_WIDTH,
    Heterodyne,
    pattern_products,
    polarisation_powers,
)
from experiments.pe.priors import TIME_HALF_WIDTH, EventPriors
from experiments.pe.sky import SkyProposal
from experiments.sampling.checkpoints import storable
from experiments.sampling.weights import capped, resample
from experiments.simulation.waveforms import rows_of

# A batch of this many waveforms shares one set of extrinsic samples, of a size between these.
_WAVEFORMS = 128
_FEWEST_EXTRINSIC = 512
_MOST_EXTRINSIC = 8192
# The waveforms would also share their errors if few of those samples counted.
_FEWEST_EFFECTIVE_EXTRINSIC = _WAVEFORMS
# The sky proposal is updated from some recent waveforms, each time that the calls have tripled.
# All four are tuned.
_FIRST_UPDATE_CALLS = 6000
_CALLS_GROWTH = 3
_RECENT_BATCHES = 16
_LEARNED_WAVEFORMS = 8
# A proposal from poor fits gives averages that are mostly too low. So fits this far below the best
# in ln L are not used, and fits this far above those of the last update bring the next one forward.
_FIT_GAP = 3.0
_SOONER_CALLS_GROWTH = 1.2
# Strain at 1 Mpc is scaled to about 1, for float32.
_STRAIN_SCALE = 1e-19
# Where the distance prior rules out every draw, this far below the best fit still guides a search.
_FLOOR = 60.0


@storable
@dataclass(frozen=True)
class Adaptation:
    """What a `MarginalLikelihood` has learned from the waveforms so far.

    Attributes
    ----------
    learned
        The heterodyne ratios of the waveforms that guide the sky proposal.
    extrinsic_samples
        How many of them the next batch gets.
    calls
        The number of waveforms so far.
    best_fit
        The highest typical ln L of any recent waveforms.
    update_calls, update_fit
        The calls and the typical ln L at the last update of the proposal.
    recent
        For each recent batch, its ratios, log averages and effective sample sizes.
    """

    learned: np.ndarray
    extrinsic_samples: int = _FEWEST_EXTRINSIC
    calls: int = 0
    best_fit: float = -np.inf
    update_calls: int = 0
    update_fit: float = np.inf
    recent: tuple[tuple[np.ndarray, ...], ...] = ()


class MarginalLikelihood:
    """Averages the likelihood over the six extrinsic parameters, and draws one set of them.

    Parameters
    ----------
    heterodyne
        The event's data.
    priors
        Its priors, of which that on the distance is used.
    rng
        The source of the extrinsic samples.

    Attributes
    ----------
    adaptation
        What it has learned so far.
    """

    def __init__(
        self, heterodyne: Heterodyne, priors: EventPriors, rng: np.random.Generator
    ) -> None:
        self._heterodyne = heterodyne
        self._priors = priors
        self._rng = rng
        self.adaptation = Adaptation(np.empty((0, 2, heterodyne.nodes.size)))
        self._sky = SkyProposal.of(heterodyne, self.adaptation.learned)
        overlaps = heterodyne.overlaps * _STRAIN_SCALE
        self._overlaps = jnp.asarray(np.concatenate([overlaps.real, overlaps.imag], -1), np.float32)

    def adapt(self, adaptation: Adaptation) -> None:
        """Go on from an `Adaptation`, which may come from a checkpoint."""
        if adaptation.learned is not self.adaptation.learned:
            self._sky = SkyProposal.of(self._heterodyne, adaptation.learned)
        self.adaptation = adaptation

    def __call__(self, intrinsic: Samples) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Evaluate some waveforms.

        Parameters
        ----------
        intrinsic
            The nine intrinsic parameters of each.

        Returns
        -------
        ln_average
            numpy.ndarray: The log of each one's average likelihood.
        extrinsic
            dict: For each, one draw of the extrinsic parameters, and the `ln_likelihood` there.
        """
        starts = range(0, len(intrinsic["chirp_mass"]), _WAVEFORMS)
        parts = [self._batch(rows_of(intrinsic, slice(s, s + _WAVEFORMS))) for s in starts]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return joined.pop("ln_average"), joined

    def _batch(self, intrinsic: Samples) -> dict[str, np.ndarray]:
        heterodyne = self._heterodyne
        rng = self._rng
        ratios, leads = heterodyne.ratios(intrinsic)
        count = len(ratios)
        size = self.adaptation.extrinsic_samples
        sources, arrivals, priors_over_proposal = self._sky.draw(rng, size)
        patterns = heterodyne.event.network.antenna_patterns(sources)
        per_waveform = (
            np.concatenate([ratios.real, ratios.imag], -1) / _STRAIN_SCALE,
            polarisation_powers(ratios) @ heterodyne.norms.T,
            leads,
            rng.random(count),
        )
        per_sample = (
            (arrivals + TABLE_HALF_WIDTH) / heterodyne.step,
            patterns,
            pattern_products(patterns),
            sources["offset"],
            np.log(priors_over_proposal / size),
            rng.standard_normal(size),
        )
        with jax.enable_x64(False):
            results = _average(
                self._overlaps,
                [padded(values.astype(np.float32), _WAVEFORMS) for values in per_waveform],
                [values.astype(np.float32) for values in per_sample],
                self._priors.luminosity_distance,
            )
        table = np.array(results, float)[:, :count]
        ln_average, effective, chosen, angle, snr, optimal, distance = table
        self.adapt(self._updated((ratios, ln_average, effective)))
        drawn = rows_of(sources, chosen.astype(int))
        # Given the rest, twice the phase has a von Mises distribution.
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

    def _updated(self, batch: tuple[np.ndarray, ...]) -> Adaptation:
        """Adapt the draws to past waveforms, which leaves every later average unbiased."""
        state = self.adaptation
        recent = (*state.recent, batch)
        state = replace(state, recent=recent, calls=state.calls + len(batch[0]))
        if len(recent) < _RECENT_BATCHES:
            return state
        ratios, ln_averages, effective = map(np.concatenate, zip(*recent, strict=True))
        # A median, since one batch's shared samples can lift all of its averages.
        fit = float(np.median([np.quantile(averages, 0.9) for _, averages, _ in recent]))
        state = replace(state, recent=(), best_fit=max(state.best_fit, fit))
        if fit < state.best_fit - _FIT_GAP:
            return state
        ln_weights = capped(ln_averages, 8 * _LEARNED_WAVEFORMS)
        growth = _SOONER_CALLS_GROWTH if fit > state.update_fit + _FIT_GAP else _CALLS_GROWTH
        if state.calls >= max(growth * state.update_calls, _FIRST_UPDATE_CALLS):
            rows = resample(self._rng, ln_weights, _LEARNED_WAVEFORMS)
            return replace(state, learned=ratios[rows], update_calls=state.calls, update_fit=fit)
        if not state.update_calls:
            return state
        typical = np.median(effective[resample(self._rng, ln_weights, 64)])
        efficiency = typical / state.extrinsic_samples
        size = _FEWEST_EXTRINSIC
        while size < _MOST_EXTRINSIC and efficiency * size < _FEWEST_EFFECTIVE_EXTRINSIC:
            size *= 2
        return replace(state, extrinsic_samples=size)


@jax.jit
def _average(
    table: jax.Array,
    per_waveform: list[jax.Array],
    per_sample: list[jax.Array],
    distances: tuple[float, float],
) -> list[jax.Array]:
    """For each waveform: the log average, its effective size, and one sample drawn by weight."""
    ratios, powers, leads, uniforms = per_waveform
    rows, patterns, products, offsets, ln_ratios, normals = per_sample
    whole = jnp.floor(rows)
    x = rows - whole
    whole = whole.astype(int)
    detectors = jnp.arange(len(table))
    # Cubic Lagrange interpolation, between the table's arrival times.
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
    # In two stages, since a running sum over all samples would cost more than the rest.
    weights = jnp.exp(ln_terms - ln_average[:, None]).reshape(len(ratios), 32, -1)
    waveform = jnp.arange(len(ratios))
    sums = weights.sum(axis=2)
    ends = jnp.cumsum(sums, axis=1)
    wanted = uniforms * ends[:, -1]
    block = jnp.argmax(ends >= wanted[:, None], axis=1)
    within = jnp.cumsum(weights[waveform, block], axis=1)
    left = jnp.minimum(wanted - (ends - sums)[waveform, block], within[:, -1])
    chosen = block * weights.shape[2] + jnp.argmax(within >= left[:, None], axis=1)
    angle = jnp.arctan2(sines[waveform, chosen], cosines[waveform, chosen])
    at_chosen = [values[waveform, chosen] for values in (snrs, optimal, distance)]
    return [ln_average, 1 / jnp.sum(weights**2, axis=(1, 2)), chosen, angle, *at_chosen]
