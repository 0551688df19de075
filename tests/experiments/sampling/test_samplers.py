"""The samplers on targets whose evidence and moments are known."""

from dataclasses import dataclass, fields

import numpy as np
import pytest
from scipy import special, stats

from experiments.errors import InputError, setting
from experiments.pe.bilby_adapter import BilbyPe
from experiments.pe.fast import FastPe
from experiments.sampling import AdaptiveSampler, DynestySampler, Evaluation, NoSupportError
from experiments.sampling.nested.checks import NestedRun, nested_problems
from experiments.sampling.weights import capped, effective_size, normalised, pareto_k, resample


@dataclass
class Known:
    dimensions: int
    ln_likelihood: object
    margin: object = lambda unit: np.full(len(unit), -1.0)
    allows: object = lambda unit: np.ones(len(unit), bool)
    calls: int = 0

    def evaluate(self, unit):
        assert self.allows(unit).all()
        self.calls += len(unit)
        return Evaluation(self.ln_likelihood(unit), self.margin(unit), {"first": unit[:, 0]})


def normal(dimensions, mean, width, correlation=0.0):
    covariance = width**2 * (correlation + (1 - correlation) * np.eye(dimensions))
    frozen = stats.multivariate_normal(np.full(dimensions, mean), covariance)
    return lambda unit: np.atleast_1d(frozen.logpdf(unit))


def converged(target, seed, ln_evidence):
    posterior = AdaptiveSampler().sample(target, np.random.default_rng(seed))
    assert posterior.problems == ()
    assert effective_size(posterior.ln_weights) >= 5000
    assert posterior.likelihood_calls == target.calls
    assert posterior.ln_evidence_error < 0.02
    assert abs(posterior.ln_evidence - ln_evidence) < 4 * posterior.ln_evidence_error
    np.testing.assert_array_equal(posterior.evaluation.stats["first"], posterior.unit[:, 0])
    return posterior.unit, normalised(posterior.ln_weights)


@pytest.mark.parametrize("dimensions", [1, 12])
def test_narrow_correlated_normal(dimensions):
    unit, weights = converged(Known(dimensions, normal(dimensions, 0.3, 0.005, 0.9)), 1, 0)
    np.testing.assert_allclose(weights @ unit, 0.3, atol=3e-4)
    np.testing.assert_allclose(np.sqrt(weights @ (unit - 0.3) ** 2), 0.005, rtol=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_two_separated_modes_of_unequal_weight_and_width(seed):
    first, second = normal(8, 0.3, 0.04), normal(8, 0.7, 0.025)
    target = Known(8, lambda u: np.logaddexp(first(u) + np.log(0.8), second(u) + np.log(0.2)))
    unit, weights = converged(target, seed, 0)
    assert weights @ (unit[:, 0] > 0.55) == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize("seed", range(2))
def test_hard_edges_from_a_cut_and_from_the_prior(seed):
    # The cut keeps a thin shell, and the prior the sixth of the cube where u0 < u1 < u2.
    def squared_radius(unit):
        return np.sum((unit - 0.5) ** 2, axis=1) / 0.05**2

    target = Known(
        6,
        normal(6, 0.5, 0.05),
        margin=lambda unit: np.abs(squared_radius(unit) - 10) / 10 - 0.1,
        allows=lambda unit: (unit[:, 0] < unit[:, 1]) & (unit[:, 1] < unit[:, 2]),
    )
    radial = stats.chi2(6)
    unit, weights = converged(target, seed, np.log(radial.cdf(11) - radial.cdf(9)))
    expected = radial.expect(lb=9, ub=11, conditional=True)
    assert weights @ squared_radius(unit) == pytest.approx(expected, abs=0.035)


def test_curved_ridge():
    def ln_likelihood(unit):
        ridge = 0.25 + 3 * (unit[:, 0] - 0.5) ** 2
        return stats.norm.logpdf(unit[:, 0], 0.5, 0.1) + stats.norm.logpdf(unit[:, 1], ridge, 0.004)

    unit, weights = converged(Known(4, ln_likelihood), 0, 0)
    assert weights @ unit[:, 1] == pytest.approx(0.28, abs=0.0025)


def test_posterior_against_the_edge_of_the_prior():
    unit, weights = converged(Known(3, lambda unit: -200 * unit.sum(axis=1)), 0, -3 * np.log(200))
    np.testing.assert_allclose(weights @ unit, 1 / 200, rtol=0.06)


def test_flat_likelihood():
    unit, weights = converged(Known(2, lambda unit: np.zeros(len(unit))), 0, 0)
    np.testing.assert_allclose(weights @ unit, 0.5, atol=0.016)


@pytest.mark.parametrize("max_calls", [1, 3000, 9000])
def test_running_out_of_calls_is_reported(max_calls):
    target = Known(8, normal(8, 0.4, 0.01))
    posterior = AdaptiveSampler(max_calls=max_calls).sample(target, np.random.default_rng(0))
    assert "effective samples" in posterior.problems[0]
    assert posterior.problems[-1] == f"raise {setting(AdaptiveSampler, 'max_calls')}"
    # Each of the two repeats finishes its round of 1024 calls, and then draws one more.
    assert target.calls < max_calls + 4 * 1100


def test_repeats_that_find_different_posteriors_are_not_converged():
    # The target drifts, so the second repeat sees another one than the first.
    target = Known(2, lambda unit: normal(2, 0.4 + 4e-6 * target.calls, 0.1)(unit))
    posterior = AdaptiveSampler(max_calls=16_000).sample(target, np.random.default_rng(0))
    assert any("repeats differ" in problem for problem in posterior.problems)


@pytest.mark.parametrize("sampler", [AdaptiveSampler(), DynestySampler(50)])
def test_a_cut_out_of_reach_raises(sampler):
    target = Known(2, normal(2, 0.5, 0.1), margin=lambda unit: 0.5 + unit[:, 0])
    with pytest.raises(NoSupportError) as caught:
        sampler.sample(target, np.random.default_rng(0))
    assert caught.value.best_margin == pytest.approx(0.5, abs=0.01)


def test_nan_is_never_sampled_around():
    target = Known(2, lambda unit: np.where(unit[:, 0] < 0.1, np.nan, 0.0))
    with pytest.raises(FloatingPointError):
        AdaptiveSampler().sample(target, np.random.default_rng(0))


class KilledError(Exception):
    pass


@dataclass
class MemoryCheckpoint:
    saves_until_killed: int
    state: bytes | None = None

    def load(self):
        return self.state

    def save(self, state):
        self.state = state
        self.saves_until_killed -= 1
        if not self.saves_until_killed:
            raise KilledError


def test_dynesty_resumes_and_counts_the_volume_that_the_cut_removes():
    def target():
        return Known(2, normal(2, 0.1, 0.01), margin=lambda unit: unit[:, 0] - 0.1)

    sampler, checkpoint = DynestySampler(100, checkpoint_seconds=0), MemoryCheckpoint(4)
    killed, resumed = target(), target()
    with pytest.raises(KilledError):
        sampler.sample(killed, np.random.default_rng(0), checkpoint)
    posterior = sampler.sample(resumed, np.random.default_rng(0), checkpoint)
    assert posterior.problems == ()
    assert posterior.likelihood_calls > resumed.calls + killed.calls / 2
    assert abs(posterior.ln_evidence - np.log(0.5)) < 3 * posterior.ln_evidence_error < 1
    mean = normalised(posterior.ln_weights) @ posterior.unit[:, 0]
    assert mean == pytest.approx(0.1 - 0.01 * np.sqrt(2 / np.pi), abs=0.0012)


def test_the_stock_sampler_is_bilbys_own_class_with_its_own_walk(monkeypatch):
    from bilby.core.sampler.dynesty import Dynesty
    from bilby.core.sampler.dynesty3_utils import EnsembleWalkSampler

    samplers, run_sampler = [], Dynesty.run_sampler
    monkeypatch.setattr(
        Dynesty, "run_sampler", lambda own: samplers.append(own) or run_sampler(own)
    )
    target = Known(2, normal(2, 0.5, 0.03), margin=lambda unit: unit[:, 0] - 0.5)
    checkpoint = MemoryCheckpoint(-1)
    sampler = DynestySampler(60, 5, checkpoint_seconds=0, stock=True)
    posterior = sampler.sample(target, np.random.default_rng(0), checkpoint)
    assert type(samplers[0]) is Dynesty
    assert type(samplers[0].sampler.sampling) is EnsembleWalkSampler
    assert posterior.problems == () and checkpoint.state
    assert abs(posterior.ln_evidence - np.log(0.5)) < 3 * posterior.ln_evidence_error < 1.5
    assert DynestySampler(stock=True).accepted_steps == 60


def test_stock_walks_that_do_not_mix_are_found_too():
    sampler = DynestySampler(50, 1, stock=True)
    posterior = sampler.sample(Known(14, curved_ridges), np.random.default_rng(0))
    assert posterior.ln_evidence > 3 * posterior.ln_evidence_error
    assert "2 accepted steps for each dimension" in posterior.problems[-2]


@pytest.mark.parametrize("kept", [1.0, 0.5])
def test_the_adaptive_sampler_resumes_bit_for_bit_or_afresh_from_a_torn_checkpoint(kept):
    class Saved(list):
        save = list.append

        def load(self):
            return self[-1] if self else None

    sampler, states = AdaptiveSampler(500, checkpoint_seconds=0), Saved()
    first, second = (Known(3, normal(3, 0.3, 0.02)) for _ in range(2))
    whole = sampler.sample(first, np.random.default_rng(0), states)
    late = states[-2][: int(kept * len(states[-2]))]
    resumed = sampler.sample(second, np.random.default_rng(0), Saved([late]))
    np.testing.assert_equal(vars(resumed), vars(whole))
    assert second.calls < first.calls / 5 if kept == 1 else second.calls == first.calls


def curved_ridges(unit):
    widths, offsets = np.geomspace(0.02, 0.12, 14), unit - 0.5
    offsets[:, :2] -= 8 * offsets[:, -2:] ** 2 - 0.3
    return np.sum(-((offsets / widths) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * widths), axis=1)


def test_dynestys_walks_mix_on_curved_ridges():
    """Walks that do not would leave ln Z too high by over 1."""
    posterior = DynestySampler(300).sample(Known(14, curved_ridges), np.random.default_rng(0))
    assert abs(posterior.ln_evidence) < 2.5 * posterior.ln_evidence_error < 1
    assert posterior.problems == ()


def test_dynesty_with_walks_too_short_for_the_right_evidence_has_not_converged():
    posterior = DynestySampler(100, 1).sample(Known(14, curved_ridges), np.random.default_rng(0))
    assert abs(posterior.ln_evidence) > 3 * posterior.ln_evidence_error
    assert posterior.problems[-1] == f"raise {setting(DynestySampler, 'accepted_steps')}"


def ideal_run(seed, live_points=100, iterations=2000, reach=np.inf, stuck=0, digits=12):
    """Nested sampling of ln L = -ln(volume), with new points that may be biased or stuck."""
    rng = np.random.default_rng(seed)
    live = [(rng.exponential(), 0) for _ in range(live_points)]
    dead, starts = [], []
    for iteration in range(1, iterations + 1):
        live.sort(reverse=True)
        dead.append(live.pop())
        starts.append(live[rng.integers(len(live))][0])
        # Rounding up makes plateaus, as single precision does.
        fresh = np.ceil((dead[-1][0] + 1e-9 + rng.exponential() % reach) * 10**digits) / 10**digits
        live.append((starts[-1] + 1e-9 if rng.random() < stuck else fresh, iteration))
    ln_likelihood, born = np.transpose(dead + sorted(live))
    return NestedRun(ln_likelihood, np.zeros(born.size), born, np.array(starts))


@pytest.mark.parametrize("seed", range(10))
def test_perfect_nested_sampling_passes_even_with_plateaus(seed):
    assert nested_problems(ideal_run(seed, digits=12 if seed % 2 else 1), BilbyPe) == ()


@pytest.mark.parametrize(
    ("fault", "problem", "remedy"),
    [
        ({"reach": 1}, "insertion indexes are not uniform", "accepted_steps"),
        ({"stuck": 0.3}, "rank correlation", "accepted_steps"),
        ({"live_points": 50, "iterations": 20}, "only 70 of 100 effective", "live_points"),
    ],
)
def test_faults_of_nested_sampling_are_found(fault, problem, remedy):
    found, advice = nested_problems(ideal_run(0, **fault), BilbyPe)
    assert problem in found
    assert advice == f"raise {setting(BilbyPe, remedy)}"


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 10**12])
@pytest.mark.parametrize(
    ("group", "method"),
    [("sampler", AdaptiveSampler), ("sampler", DynestySampler), ("pe", FastPe), ("pe", BilbyPe)],
)
def test_every_numeric_setting_has_both_limits(group, method, value):
    for field in fields(method):
        if isinstance(field.default, bool):
            continue
        with pytest.raises(InputError, match=rf"^{group}\.{field.name} "):
            method(**{field.name: value})


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_recovers_a_known_tail(shape):
    weights = stats.genpareto(shape).rvs(200_000, random_state=0)
    assert pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.12)


def test_resampling_repeats_each_row_as_often_as_its_weight_says():
    ln_weights = np.append(np.random.default_rng(0).normal(size=50), -np.inf)
    counts = np.bincount(resample(np.random.default_rng(1), ln_weights, 999), minlength=51)
    assert (np.abs(counts - 999 * special.softmax(ln_weights)) < 1).all()


def test_capping_reaches_the_effective_size_and_keeps_the_outlier_largest():
    ln_weights = capped(np.append(np.zeros(500), 30), 100)
    assert effective_size(ln_weights) == pytest.approx(100, rel=1e-3)
    assert ln_weights[-1] > 3
