"""Faults and autoscaling on a Ray of several nodes on this machine, on loopback only."""

import argparse
import os
import random
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import xarray as xr

import storage
from orchestrator import Cluster, Runner, TaskFailedError, TaskType
from tests.bucket import local_bucket
from tests.cluster import local_cluster
from tests.support import FIXED, command_line

FITS = ["-m", "study=fit", "catalog.size=12", "pe.samples=400", "injections.draws=200000", *FIXED]
FITS += ["sampler.effective_samples=500", "seed=1,2,3", "catalog.seed=0", "injections.seed=0"]
# Its actors start in a second or two, so that work gets done between the kills.
SWEEP = ["-m", "study=correlation", "correlation.phi=0.5", "correlation.catalogs=60000"]
KILLS = {"actor": 70, "node": 15, "driver": 15, "outage": 5}


def start(cluster, *overrides, **options):
    joined = "cluster=remote", f"cluster.address={cluster.address}"
    environment = os.environ | cluster.environment
    return subprocess.Popen(command_line(*overrides, *joined), env=environment, **options)


def compared(first, second):
    """Over every variable but the CPU times."""
    pairs = [
        (variable.values, second[node.path][name].values)
        for node in first.subtree
        for name, variable in node.data_vars.items()
        if name != "seconds"
    ]
    for ours, theirs in pairs:
        np.testing.assert_array_equal(ours, theirs)
    return f"all {len(pairs)} variables are identical"


def chaos(folder):
    """Kill at random until each quota is used up. A sweep that ends too soon gets more seeds."""
    rng = random.Random(0)
    due = [kind for kind, count in KILLS.items() for _ in range(count)]
    rng.shuffle(due)
    done = Counter()
    seeds = 40
    began = time.monotonic()
    with local_bucket() as bucket:
        os.environ.update(bucket.environment)
        with local_cluster() as cluster, (folder / "driver.log").open("w") as log:
            nodes = [cluster.add_node(1), cluster.add_node(1)]
            url = "s3://gws/chaos"

            def drive():
                sweep = *SWEEP, f"seed=range({seeds})"
                return start(cluster, *sweep, f"store={url}", "cluster.gpus=0", stderr=log)

            driver = drive()
            while due:
                time.sleep(rng.uniform(0, 1))
                if driver.poll() is not None:
                    done["failed commands"] += driver.returncode != 0
                    seeds += 12 * (driver.returncode == 0)
                    driver = drive()
                # Kills that left no time for work would test nothing but starting up.
                finished = len(bucket.names("chaos/done/"))
                stalled = len(due) % 3 == 0 and finished == done["tasks done by the last kill"]
                if stalled or not (actors := cluster.actors()):
                    continue
                if (kind := due.pop()) == "actor":
                    with suppress(psutil.NoSuchProcess):
                        rng.choice(actors).kill()
                elif kind == "node":
                    cluster.kill_node(nodes.pop(rng.randrange(2)))
                    nodes.append(cluster.add_node(1))
                elif kind == "driver":
                    driver.kill()
                    driver.wait()
                    driver = drive()
                else:
                    bucket.down = True
                    time.sleep(3)
                    bucket.down = False
                done[kind] += 1
                done["tasks done by the last kill"] = finished
            if driver.wait():
                done["failed commands"] += 1
                assert not drive().wait(), (folder / "driver.log").read_text()[-2000:]
        print(f"{dict(done)}; {seeds} cells in {time.monotonic() - began:.0f} s")
        sweep = *SWEEP, f"seed=range({seeds})"
        subprocess.run(command_line(*sweep, f"store={folder / 'calm'}"), check=True)
        print(compared(*map(storage.open_results, (url, folder / "calm"))))


def autoscaler(folder):
    """The GPUs exist in name only, so the first fit to reach one sends all fits to the CPUs."""
    with local_cluster({"cpu": {"CPU": 1}, "gpu": {"CPU": 0, "GPU": 1}}) as cluster:
        limits = "cluster.idle_seconds=2", "cluster.max_gpus=1", "cluster.actors_per_gpu=2"
        driver = start(cluster, *FITS, *limits, f"store={folder}")
        began = time.monotonic()
        last = None
        while driver.poll() is None or any(last):
            now = [sum(name in node for node in cluster.nodes()) for name in ("CPU", "GPU")]
            if now != last:
                state = "running" if driver.poll() is None else "ended"
                print(f"{time.monotonic() - began:.0f} s, {state}: CPU and GPU nodes {now}")
            last = now
            time.sleep(0.5)
    commits = storage.Store(folder).commits()
    print(Counter((commit.about["task"], commit.about["actor"]) for commit in commits))


def _hoard(_):
    hoard = []
    while sum(map(len, hoard)) < 0.5 * psutil.virtual_memory().total:
        hoard.append(b"x" * 2**26)
        time.sleep(0.01)
    return xr.Dataset()


def out_of_memory(folder):
    """Ray's memory monitor, set to act 1.5 GB above the present use, kills a task that hoards."""
    memory = psutil.virtual_memory()
    share = (memory.total - memory.available + 1.5e9) / memory.total
    os.environ["RAY_memory_usage_threshold"] = f"{share:.3f}"  # noqa: SIM112
    runner = Runner(storage.Store(folder, create=True), Cluster(max_actors=1))
    tasks = TaskType("hoard", 1, _hoard)(0), TaskType("modest", 1, lambda _: xr.Dataset())(0)
    with suppress(TaskFailedError):
        runner.execute(lambda runner: runner.run_all(tasks))
    print([failure.message for failure in runner.failures])


def full_disk(folder):
    """Needs the right to mount: run under `unshare -rm`."""
    command = command_line("study=injections", "injections.draws=400000", f"store={folder}/store")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", folder], check=True)
    try:
        print(f"on 2 MB: exit status {subprocess.run(command).returncode}")
        subprocess.run(["mount", "-o", "remount,size=100m", folder], check=True)
        print(f"on 100 MB: exit status {subprocess.run(command).returncode}")
    finally:
        subprocess.run(["umount", folder], check=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (chaos, autoscaler, out_of_memory, full_disk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    with TemporaryDirectory() as scratch:
        jobs[parser.parse_args().job](Path(scratch))
