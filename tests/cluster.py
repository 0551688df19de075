"""A Ray of several nodes on this machine, on loopback only, held by a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from orchestrator.embedded import CONFINED, OBJECT_STORE_BYTES, confined
from orchestrator.janitor import marking
from tests.support import ROOT

_PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
_COMMANDS = (
    *("initialization", "setup", "head_setup"),
    *("worker_setup", "head_start_ray", "worker_start_ray"),
)
_FAKE_HEAD = "f" * 51 + "00000"


class LocalCluster:
    """`environment` lets a driver join at `address`."""

    def __init__(self, process):
        self._process = process
        self.address, self.environment = json.loads(process.stdout.readline())

    def _ask(self, *command):
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def add_node(self, cpus, gpus=0):
        return self._ask("add", cpus, gpus)

    def kill_node(self, node):
        self._ask("kill", node)

    def nodes(self):
        """The live nodes' resources."""
        return self._ask("nodes")

    def actors(self):
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * "".join(process.cmdline()[:1]).startswith("ray::Worker")
        return found


@contextmanager
def local_cluster(groups=None):
    """A head without CPUs. With `groups` of resources by name, Ray's autoscaler adds nodes."""
    command = [sys.executable, "-m", "tests.cluster", json.dumps(groups)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        yield LocalCluster(process)


def _autoscaling_config(groups, address, folder):
    small = {"TPU": 0, "object_store_memory": OBJECT_STORE_BYTES}
    types = {
        name: {"resources": small | resources, "node_config": {}, "max_workers": 2}
        for name, resources in groups.items()
    }
    types["ray.head.default"] = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    provider = {
        "type": "external",
        "module": _PROVIDER,
        "gcs_address": address,
        "launch_multiple": True,
        **dict.fromkeys(("use_node_id_as_ip", "disable_node_updaters"), True),
        "disable_launch_config_check": True,
    }
    config = {
        "cluster_name": "fake",
        "max_workers": 4,
        "idle_timeout_minutes": 0.1,
        "provider": provider,
        "available_node_types": types,
        "head_node_type": "ray.head.default",
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{kind}_commands": [] for kind in _COMMANDS},
    }
    (path := Path(folder, "autoscaling.json")).write_text(json.dumps(config))
    return str(path)


def _serve(groups):
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.environ["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"
    if groups:
        os.environ.update(
            RAY_FAKE_CLUSTER="1",
            RAY_enable_autoscaler_v2="1",
            RAY_NODE_TYPE_NAME="ray.head.default",
            RAY_CLOUD_INSTANCE_ID=_FAKE_HEAD,
            RAY_OVERRIDE_NODE_ID_FOR_TESTING=_FAKE_HEAD,
        )
    with confined(autoscaler=True) as folder, marking(folder):
        from ray._private import node, parameter, state
        from ray._raylet import GcsClientOptions

        os.environ["RAY_TMPDIR"] = folder

        def start(cpus, gpus, head=False, **options):
            settings = parameter.RayParams(
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},
                object_store_memory=OBJECT_STORE_BYTES,
                include_dashboard=False,
                **dict.fromkeys(("min_worker_port", "max_worker_port", "node_manager_port"), 0),
                **options,
            )
            return node.Node(settings, head=head, shutdown_at_exit=False, spawn_reaper=False)

        quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 1000}
        start_monitor, node.Node.start_monitor = node.Node.start_monitor, lambda _: None
        head = start(0, 0, head=True, temp_dir=folder, _system_config=quick)
        if groups:
            head._ray_params.autoscaling_config = _autoscaling_config(
                groups, head.gcs_address, folder
            )
        start_monitor(head)
        state.state._initialize_global_state(
            GcsClientOptions.create(head.gcs_address, None, True, False)
        )
        print(json.dumps([head.gcs_address, CONFINED | {"RAY_TMPDIR": folder}]), file=answers)
        nodes = {}
        for verb, *arguments in map(json.loads, sys.stdin):
            answer = None
            if verb == "add":
                added = start(*arguments, gcs_address=head.gcs_address)
                nodes[answer := added.node_id] = added
            elif verb == "kill":
                nodes.pop(*arguments).kill_all_processes(check_alive=False, allow_graceful=False)
            else:
                answer = [each["Resources"] for each in state.state.node_table() if each["Alive"]]
            print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    _serve(json.loads(sys.argv[1]))
