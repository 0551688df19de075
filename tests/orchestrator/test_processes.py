"""The embedded Ray, seen from outside: its sockets, and what an interrupted driver leaves."""

import ipaddress
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import numpy as np
import psutil
import pytest

from storage import Store
from tests.orchestrator.toy_tasks import SLOW_STEPS


class Driver:
    """A driver process, and every process that inherits its marked environment."""

    def __init__(self, store):
        self.mark = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.orchestrator.toy_tasks", store.root],
            env=os.environ | {"DRIVER_MARK": self.mark},
            start_new_session=True,
            stderr=subprocess.DEVNULL,
        )

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("DRIVER_MARK") == self.mark:
                    found.append(process)
        return found


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def done(store):
    return {commit.key: commit.attempt for commit in store.commits()}


def test_interruptions_leave_no_process_and_lose_no_finished_task(tmp_path):
    store = Store(tmp_path / "store", create=True)
    kept = {}
    for signal_number, moment in [
        (signal.SIGKILL, "starting"),
        (signal.SIGINT, "starting"),
        (signal.SIGKILL, "running"),
        (signal.SIGINT, "running"),
    ]:
        driver = Driver(store)
        if moment == "starting":
            wait_for(lambda driver=driver: len(driver.family()) >= 3)
        else:
            wait_for(lambda before=kept: len(done(store)) > len(before))
            assert len(driver.family()) >= 5
        # A terminal sends Ctrl-C to the whole group; kill -9 reaches the driver alone.
        (os.killpg if signal_number == signal.SIGINT else os.kill)(
            driver.process.pid, signal_number
        )
        assert driver.process.wait(30) != 0
        wait_for(lambda driver=driver: not driver.family(), seconds=3)
        assert kept.items() <= done(store).items()
        kept = done(store)

    assert 0 < len(kept) < len(SLOW_STEPS)
    assert Driver(store).process.wait(90) == 0
    assert kept.items() <= done(store).items()
    for task in SLOW_STEPS:
        expected = np.random.default_rng(task.config.value).random(5)
        np.testing.assert_array_equal(store.open(store.find(task.key))["noise"], expected)


def test_ray_uses_loopback_only_and_starts_no_dashboard(tmp_path):
    driver = Driver(Store(tmp_path / "store", create=True))
    addresses, commands = set(), set()
    while driver.process.poll() is None:
        for process in driver.family():
            with suppress(psutil.Error):
                commands.update(process.cmdline()[:3])
                for socket in process.net_connections("inet"):
                    addresses.update(end.ip for end in (socket.laddr, socket.raddr) if end)
        time.sleep(0.05)
    assert driver.process.returncode == 0
    assert addresses
    for address in addresses:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback, address
    assert not any(command.endswith("dashboard.py") for command in commands)


def test_a_ray_imported_too_early_is_never_started():
    program = (
        "import ray; ray.init = None\n"
        "from orchestrator.embedded import Cluster, embedded_ray\n"
        "embedded_ray(Cluster()).__enter__()"
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    if sys.platform != "linux":
        pytest.skip("elsewhere, loopback is Ray's default")
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert b"before gwsweep could confine it" in result.stderr
