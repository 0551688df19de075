"""Tasks that each store one small array: their rate, the driver's memory, resume and status."""

import argparse
import resource
import time
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from benchmarks.common import run_experiments
from orchestrator import Runner, TaskType
from storage import Store


def small_array(number):
    return xr.Dataset({"values": ("row", np.random.default_rng(number).random(100))})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20_000)
    count = parser.parse_args().tasks
    kind = TaskType("small_array", 1, small_array)
    with TemporaryDirectory() as folder:
        for label in ("computed", "resumed"):
            started = time.perf_counter()
            runner = Runner(Store(folder, create=True))
            runner.execute(lambda runner: runner.run_all(map(kind, range(count))))
            seconds = time.perf_counter() - started
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            print(f"{label}: {seconds:.1f} s, {count / seconds:.0f} a second; driver {peak:.0f} MB")
        print(f"study=status: {run_experiments('study=status', f'store={folder}').wall:.1f} s")


if __name__ == "__main__":
    main()
