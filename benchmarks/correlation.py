"""The cost of `study=correlation` beside plain NumPy, and its sigma_rho beside exact posteriors."""

import argparse
import time
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import run_experiments
from experiments.correlation.configuration import Configuration, paper_configurations
from tests import correlation as plain

CHECKED = [
    Configuration(100),
    Configuration(50),
    Configuration(50, phi=0.5),
    Configuration(100, 0.5),
    Configuration(50, 0.5),
    Configuration(100, 0.9),
    Configuration(50, 0.9),
    Configuration(10),
]


def command(*overrides):
    with TemporaryDirectory() as folder:
        return run_experiments("study=correlation", f"store={folder}/results.zarr", *overrides)


def speed():
    ours = command()
    rng = np.random.default_rng(0)
    started = time.process_time()
    for configuration in paper_configurations():
        for _ in range(20):
            plain.plain_estimates(configuration, plain.plain_catalogs(configuration, rng, 10_000))
    peer = time.process_time() - started
    print(
        f"the command: {ours}\nplain NumPy: {peer:.1f} CPU-s, {peer / ours.cpu:.1f} times as long"
    )


def memory():
    for count in (400_000, 40_000_000):
        print(count, command("correlation.case=single", f"correlation.catalogs={count}"))


def accuracy():
    for configuration in CHECKED:
        catalogs = plain.plain_catalogs(configuration, np.random.default_rng(0), 200)
        _, sigma, r = plain.plain_estimates(configuration, catalogs)
        posteriors = [plain.posterior_of_rho(configuration, catalog) for catalog in catalogs]
        errors = np.abs(sigma / [plain.width_of(*posterior) for posterior in posteriors] - 1)
        excluded = np.array(
            [abs(weights[rho < 0].sum() - 0.5) > 0.45 for rho, weights in posteriors]
        )
        median, high = np.nanquantile(errors, [0.5, 0.95])
        print(
            f"{configuration.label}: sigma_rho off by {median:.1%} (median), {high:.1%} (95%); "
            f"another verdict in {np.mean(excluded != (r > 1)):.1%}"
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, memory, accuracy)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("job", choices=jobs)
    with threadpool_limits(1):
        jobs[arguments.parse_args().job]()
