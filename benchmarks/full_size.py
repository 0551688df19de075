"""The paper's injection campaign, its mock catalog, or one likelihood batch of its size."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import peak_bytes, run_experiments
from benchmarks.gpu import points_near_truth, timed
from benchmarks.synthetic import MODEL, synthetic
from experiments.population import Likelihood

COMMANDS = {
    "injections": ["study=injections", "injections.draws=640000000"],
    "catalog": ["study=pe", "pe=approximate", "catalog.size=1600", "pe.samples=15000"],
}


def batch():
    """As on an actor, the tables stay in memory beside the likelihood's own copy."""
    data = synthetic(1600, 15_000, 11 * 10**6)
    # Linux then counts the peak afresh, without the making of the data.
    Path("/proc/self/clear_refs").write_text("5")
    likelihood, laying_out = timed(Likelihood, MODEL, *data)
    likelihood(points := points_near_truth(64))
    seconds = timed(likelihood, points)[1]
    print(f"laid out in {laying_out:.0f} s; {seconds / 64 * 1e3:.0f} ms a point")
    print(f"peak memory {peak_bytes(psutil.Process()) / 1e9:.2f} GB")


def command(job):
    with TemporaryDirectory() as store:
        cost = run_experiments(*COMMANDS[job], f"store={store}")
        size = sum(path.stat().st_size for path in Path(store).rglob("*"))
    print(f"{cost}, store {size / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=[*COMMANDS, "batch"])
    batch() if (chosen := parser.parse_args().job) == "batch" else command(chosen)
