"""The gradient sampler, and the search for missed modes, on targets with closed forms."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from experiments.sampling import (
    AdaptiveSampler,
    Evaluation,
    GradientSampler,
    NoSupportError,
    checkpoints,
)
from experiments.sampling.gradient import checks
from tests.toy_targets import HIDDEN_MODES, Normals

WIDTHS = np.append(np.geomspace(0.02, 0.5, 10), np.full(50, 1e3))


def smooth_part(limit, error, normals):
    return -jnp.sum((error * normals / WIDTHS) ** 2, axis=1) / 2, normals[:, -1] - limit


@dataclass(frozen=True)
class Stiff:
    """Ten narrow directions of 60, a cut on the last, and a step of ln 3 in the last but one."""

    limit: float = -0.5
    error: float = 1.0
    dimensions = 60
    edges = np.arange(60) == 58

    @property
    def approximation(self):
        return jax.tree_util.Partial(smooth_part, self.limit, self.error)

    def allows(self, unit):
        return unit[:, -3] > 0.2

    def evaluate(self, unit):
        normals = special.ndtri(unit)
        step = np.log(3) * (normals[:, -2] > 0)
        ln_likelihood = step - np.sum((normals / WIDTHS) ** 2, axis=1) / 2
        return Evaluation(ln_likelihood, normals[:, -1] - self.limit, {})

    def parameters(self, unit):
        return unit

    def summaries(self, unit, evaluation):
        return unit[:, :10]


class Saved:
    state = None

    def load(self):
        return self.state

    def save(self, state):
        self.state = self.state or state


@pytest.mark.parametrize("error", [1.0, 1.15], ids=["exact", "poor approximation"])
def test_chains_follow_the_exact_target_with_its_cut_edge_and_constraint(error):
    result = GradientSampler(1000).sample(Stiff(error=error), np.random.default_rng(0))
    found = result.chain_checks
    assert not result.problems
    assert np.isnan(result.ln_evidence)
    assert found.effective_samples >= 1000
    assert found.r_hat < 1.01
    normals = special.ndtri(result.unit)
    ratios = normals[:, :57].std(axis=0) * np.sqrt(1 + WIDTHS[:57] ** -2.0)
    np.testing.assert_allclose(ratios, 1, atol=0.1)
    assert ratios[:10].mean() == pytest.approx(1, abs=0.03)
    assert normals[:, -1].max() < -0.5
    assert normals[:, -1].mean() == pytest.approx(stats.truncnorm(-9, -0.5).mean(), abs=0.06)
    assert np.mean(normals[:, -2] > 0) == pytest.approx(0.75, abs=0.05)
    assert result.unit[:, -3].mean() == pytest.approx(0.6, abs=0.03)


def test_it_resumes_bit_for_bit_and_says_how_far_it_has_come(monkeypatch):
    monkeypatch.setattr(checkpoints, "REPORT_SECONDS", 0)
    sampler = GradientSampler(5000, max_calls=1, checkpoint_seconds=0)
    saved = Saved()
    reports = []
    saved.report = reports.append
    first = sampler.sample(Stiff(), np.random.default_rng(0), saved)
    again = replace(sampler, checkpoint_seconds=9).sample(Stiff(), np.random.default_rng(0), saved)
    np.testing.assert_array_equal(first.unit, again.unit)
    assert "warming up" in reports[0]
    assert reports[-1] is None
    assert "of 5000 effective samples" in first.problems[0]
    assert "max_calls" in first.problems[-1]


def test_a_cut_out_of_reach_is_an_error():
    with pytest.raises(NoSupportError):
        GradientSampler().sample(Stiff(limit=-8), np.random.default_rng(0))


def test_short_correct_chains_pass_and_a_shifted_superchain_fails():
    draws = np.random.default_rng(0).normal(size=(25, 16, 300))
    limit = checks.r_hat_limit(300, 400)
    assert checks.largest_r_hat(draws) < limit
    draws[:, :: checks.SUPERCHAINS, 7] += 1
    assert checks.largest_r_hat(draws) > limit


@pytest.mark.parametrize("case", HIDDEN_MODES)
def test_the_default_sampler_finds_a_narrow_mode(case):
    result = AdaptiveSampler(1000).sample(Normals(*HIDDEN_MODES[case]), np.random.default_rng(0))
    assert not result.problems
    assert result.ln_evidence == pytest.approx(0, abs=0.1)
