"""A mock is fitted only at sizes with which its truth passes the cut."""

import asyncio
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.config import Config
from experiments.config.sampling import PeConfig
from experiments.config.simulation import InjectionsConfig
from experiments.errors import InputError
from experiments.population import EffectiveSamplesCut, Likelihood, VarianceCut
from experiments.population.recovery import error_at_truth
from experiments.simulation.sources import Population
from experiments.studies.common.mocks.sizes import passing_data
from orchestrator import TaskType
from tests.support import MODEL, TRUTH

SIZE = TaskType("size", 1, print)


@dataclass(frozen=True)
class Simulation:
    """Stands in for a simulation's plan. The configs of its tasks are their sizes."""

    config: Config
    samples: int
    draws: int
    samples_key = "pe.samples"
    observed = SimpleNamespace(population=Population(MODEL, TRUTH, 1))

    async def events(self, runner):
        return SIZE(self.samples)

    async def injections(self, runner):
        return SIZE(self.draws)


def sizes(samples_needed, draws_needed, samples=None, draws=None, truth="model"):
    """The sizes chosen where each of the needed ones alone would put the error at its limit."""

    async def run(check):
        parts = samples_needed / check.inputs[0].config, draws_needed / check.inputs[1].config
        names = "excess", "excess_events", "excess_selection", "event_count"
        return SimpleNamespace(scalars=dict(zip(names, (sum(parts), *parts, 20), strict=True)))

    config = Config(pe=PeConfig(samples=samples), injections=InjectionsConfig(draws, 0))
    simulation = Simulation(config, samples or 3000, draws or 2_000_000)
    config.truth.kind = truth
    tasks = asyncio.run(passing_data(simulation, VarianceCut(), SimpleNamespace(run=run)))
    return tuple(task.config for task in tasks)


@given(st.floats(10, 4e4), st.floats(1e3, 2e8))
def test_sizes_grow_until_the_truth_passes_and_little_further(samples_needed, draws_needed):
    samples, draws = sizes(samples_needed, draws_needed)
    assert samples_needed / samples + draws_needed / draws < 1
    assert samples <= max(3000, 4 * samples_needed + 1000)
    assert draws <= max(2e6, 4 * draws_needed + 1e6)


@given(st.floats(10, 4e4), st.floats(1e3, 1e8))
def test_the_samples_of_a_separate_truth_do_not_depend_on_the_injections(needed, draws_needed):
    samples, draws = sizes(needed, draws_needed, truth="fit")
    assert needed / samples + draws_needed / draws < 1
    assert samples == sizes(needed, 1, truth="fit")[0]


def test_a_given_size_stays_and_the_other_makes_up_for_it():
    assert sizes(900, 1e6, samples=1000) == (1000, 21_000_000)


@pytest.mark.parametrize(
    ("needed", "chosen", "advice"),
    [
        ((100, 2e6), {"draws": 500_000}, r"Raise injections.draws from 500000 to about 4000000;"),
        ((3000, 1e3), {"samples": 500, "draws": 10**6}, "Raise pe.samples from 500 to about 12000"),
        ((100, 1e10), {}, r"Raise injections.draws from 1000000000 to about 40000000000$"),
        ((np.inf, 1e3), {}, "Raise pe.samples from 200000$"),
    ],
)
def test_a_size_that_is_too_small_is_named(needed, chosen, advice):
    with pytest.raises(InputError, match=f"the cut excludes the true population.*{advice}"):
        sizes(*needed, **chosen)


def test_the_error_at_the_truth_is_split_by_its_cause(small_catalog):
    estimate = Likelihood(MODEL, *small_catalog)({k: [v, v] for k, v in TRUTH.items()})
    by_variance = error_at_truth(MODEL, TRUTH, VarianceCut(2), *small_catalog)
    parts = estimate.variance_events[0] / 2, estimate.variance_selection[0] / 2
    assert by_variance[1:] == pytest.approx((sum(parts), *parts))
    by_count = error_at_truth(MODEL, TRUTH, EffectiveSamplesCut(), *small_catalog)
    parts = 12 / estimate.effective_samples_events[0], 48 / estimate.effective_samples_selection[0]
    assert by_count[1:] == pytest.approx((max(parts), *parts))
