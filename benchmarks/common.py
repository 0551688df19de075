"""What the benchmarks share: their arguments, and a meter for whole commands."""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


def parser(description):
    """Arguments with the folder that holds `data/` and `reference/`."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("shared", type=Path, help="the folder with data/ and reference/")
    return arguments


def gwtc3_files(shared):
    return [shared / "data/gwtc3" / f"{name}.h5" for name in ("events", "injections")]


def gwtc3_overrides(shared):
    events, injections = gwtc3_files(shared)
    return [f"data.events={events}", f"data.injections={injections}"]


def timed_gwtc3_overrides(shared):
    """GWTC-3 with the events' real times and synthetic ones for the injections."""
    names = "events.h5", "injections_assigned_times.h5", "event_table.csv"
    keys = "events", "injections", "event_table"
    return [f"data.{k}={shared / 'data/gwtc3' / name}" for k, name in zip(keys, names, strict=True)]


@dataclass
class Cost:
    wall: float
    cpu: float
    actor_bytes: int

    def __str__(self):
        memory = f"largest process {self.actor_bytes / 1e9:.2f} GB"
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU-s, {memory}"


def _busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def run_experiments(*overrides):
    """Run a command. Its CPU time is the whole machine's, so that no Ray process is missed."""
    started = time.perf_counter()
    busy = _busy_seconds()
    peak = 0
    with psutil.Popen([sys.executable, "-m", "experiments", *map(str, overrides)]) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = process.children(recursive=True)
                peak = max([peak, *map(peak_bytes, family)])
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, overrides)
    return Cost(time.perf_counter() - started, _busy_seconds() - busy, peak)


def peak_bytes(process):
    """The kernel's own high-water mark where there is one, which misses no spike."""
    with suppress(OSError, IndexError):
        return 1024 * int(
            Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        )
    return process.memory_info().rss
