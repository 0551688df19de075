"""The cost per task of 2,000 tasks that each store one small array, starting Ray included."""

import time
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from orchestrator import Runner, TaskType
from storage import Store

TASKS = 2000


def small_array(number):
    return xr.Dataset({"values": ("row", np.random.default_rng(number).random(100))})


def main():
    tasks = [TaskType("small_array", 1, small_array)(number) for number in range(TASKS)]
    with TemporaryDirectory() as folder:
        for label in ("computed", "resumed"):
            started = time.perf_counter()
            Runner(Store(folder, create=True)).execute(lambda runner: runner.run_all(tasks))
            seconds = time.perf_counter() - started
            print(f"{label}: {seconds:.1f} s, {seconds / TASKS * 1e3:.2f} ms a task")


if __name__ == "__main__":
    main()
