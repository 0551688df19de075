"""The default device against the CPU, and the times of the long jobs. Needs no Ray, Zarr or LAL.

Without a GPU, `--small` tries the script out on the CPU.
"""

import argparse
import time
from importlib.util import find_spec
from unittest.mock import patch

import jax
import numpy as np
import xarray as xr

from benchmarks.synthetic import MODEL, PRIORS, TRUTH, synthetic
from experiments.population import FitSettings, Likelihood, VarianceCut
from experiments.population.posterior import sample_posterior
from experiments.population.resampling.realizations import (
    Realization,
    Segmentation,
    segment_catalog,
)
from experiments.population.resampling.refit import Refit, refit_catalog
from experiments.population.resampling.shared_pool import Inference, run_pilot
from experiments.population.sums import accelerator_blocking
from experiments.sampling import AdaptiveSampler
from experiments.sampling.importance.flow import Flow
from experiments.sampling.importance.mixture import StudentMixture
from experiments.sampling.importance.refine import Refiner

CUT = VarianceCut(4)
REFITS = 700
REFITS_TIMED = 5
# Counted for one threshold that starts from the next one's posterior.
CALLS_A_THRESHOLD = 25_000
COUNT_SLOPE = -3.2


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def points_near_truth(count):
    rng = np.random.default_rng(1)
    return {name: value * rng.uniform(0.95, 1, count) for name, value in TRUTH.items()}


def check(data):
    """An accelerator's layout on the default device, against the CPU's own on the CPU."""
    points = points_near_truth(256)
    rng = np.random.default_rng(0)
    flow = Flow.fit(rng, draws := rng.standard_normal((4096, 13)) ** 3, StudentMixture.prior(13))
    with patch("experiments.population.likelihood.default_blocking") as blocking:
        blocking.return_value = accelerator_blocking(2**33)
        ours = Likelihood(MODEL, *data)(points)
        ours_flow = flow.ln_density(draws)
    with jax.default_device(jax.devices("cpu")[0]), patch("jax.default_backend", lambda: "cpu"):
        cpu = Likelihood(MODEL, *data)(points)
        on_cpu = Flow(**vars(flow) | {"couplings": jax.device_get(flow.couplings)})
        cpu_flow = on_cpu.ln_density(draws)
    errors = {
        "ln L": np.abs(ours.ln_likelihood - cpu.ln_likelihood).max(),
        "relative variance": np.abs(ours.variance / cpu.variance - 1).max(),
        # Matrix products in reduced precision would show here.
        "ln proposal density": np.quantile(np.abs(ours_flow - cpu_flow), 0.99),
    }
    print("against the CPU:", ", ".join(f"{name} {error:.1e}" for name, error in errors.items()))
    if not max(errors.values()) < 1e-3:
        raise SystemExit("the device disagrees with the CPU")


def seconds_a_point(data, count):
    likelihood = Likelihood(MODEL, *data)
    points = points_near_truth(count)
    likelihood(points_near_truth(2))
    return timed(likelihood, points)[1] / count


def against_gwpopulation(data):
    own = seconds_a_point(data, 1024)
    print(f"a likelihood point: {own * 1e3:.3f} ms")
    if find_spec("gwpopulation"):
        from gwpopulation.experimental.jax import JittedLikelihood

        from experiments.population.gwpopulation_adapter import GwpopulationLikelihood

        peer = JittedLikelihood(GwpopulationLikelihood(MODEL, *data, precision=np.float32).native)
        calls = [timed(lambda: float(peer.log_likelihood_ratio(dict(TRUTH))))[1] for _ in range(20)]
        print(
            f"gwpopulation, float32: {np.median(calls) * 1e3:.2f} ms: {np.median(calls) / own:.0f}x"
        )


def refits(data):
    rng = np.random.default_rng(2)
    inference = Inference(MODEL, PRIORS, CUT, 0)
    times = [3e7 * rng.random(size) for size in (data[0].sizes["event"], data[1]["prior"].size)]
    events = xr.DataArray(times[0], {"event": data[0]["event"]})
    segments = segment_catalog(Segmentation(150, 7), events, times[1], np.empty(0))
    settings = FitSettings(MODEL, PRIORS, CUT, AdaptiveSampler(1000), draws=1000)
    original, first = timed(sample_posterior, settings, *data)
    pilot, second = timed(run_pilot, inference, *data, segments, original)
    each = [
        timed(refit_catalog, refit, *data, segments, pilot)[1]
        for index in range(REFITS_TIMED + 1)
        for refit in [Refit(inference, Realization("bootstrap", index, 0), Refiner(), 1000)]
    ][1:]
    print(
        f"fit {first:.0f} s, pilot run {second:.0f} s, a refit {np.mean(each):.2f} s. "
        f"{REFITS} refits in one process, extrapolated from {REFITS_TIMED}: "
        f"{(first + second + REFITS * np.mean(each)) / 60:.1f} min"
    )


def thresholds(sizes):
    each = seconds_a_point(synthetic(*sizes), 256)
    total = CALLS_A_THRESHOLD * each * np.sum((np.arange(11, 41) / 11) ** COUNT_SLOPE)
    print(
        f"{sizes[0]} x {sizes[1]} + {sizes[2]:.2g}: {each * 1e3:.2f} ms a point. The likelihood of "
        f"30 thresholds, extrapolated from 256 points: {total / 60:.1f} min"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    small = parser.parse_args().small
    print(jax.devices()[0].device_kind)
    data = synthetic(*((30, 1000, 30_000) if small else (153, 5000, 10**6)))
    check(data)
    refits(data)
    thresholds((100, 1000, 10**5) if small else (1600, 15_000, 11 * 10**6))
    against_gwpopulation(data)


if __name__ == "__main__":
    main()
