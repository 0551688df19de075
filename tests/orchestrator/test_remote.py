"""Drivers that join a Ray of several nodes. benchmarks/ has the long versions."""

import json
import os
import shlex
import subprocess
import sys

import pytest

import storage
from orchestrator import ClusterError
from orchestrator.remote import check_address
from tests.bucket import SECRET
from tests.cluster import local_cluster
from tests.orchestrator.test_processes import wait_for
from tests.support import (
    FIXED,
    ROOT,
    by_quadrature,
    command_line,
    event_arrays,
    injection_arrays,
    write_hdf5,
)


@pytest.fixture(scope="module")
def cluster(bucket):
    with local_cluster() as started:
        started.spot = started.add_node(cpus=1)
        yield started


def drive(cluster, job, store, **settings):
    module = [sys.executable, "-m", "tests.orchestrator.remote_driver"]
    return subprocess.Popen(
        [*module, job, cluster.address, store, json.dumps(settings)],
        cwd=ROOT,
        env=os.environ | cluster.environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def test_two_drivers_share_a_store_and_a_lost_node_costs_no_retry(cluster, tmp_path):
    store = storage.Store(tmp_path, create=True)
    drivers = [drive(cluster, "steps", tmp_path, idle_seconds=0.1) for _ in range(2)]
    wait_for(lambda: len(store.files.names("done")) >= 2)
    cluster.kill_node(cluster.spot)
    cluster.add_node(cpus=2)
    for driver in drivers:
        output, errors = driver.communicate(timeout=90)
        assert driver.returncode == 0, errors
        assert json.loads(output.splitlines()[-1])[0]["total"] == sum(range(17))
    assert len(list(store.commits())) == 17


def test_gpus_are_used_where_there_are_some_and_refused_where_demanded(cluster, tmp_path):
    demands, takes = (drive(cluster, "both", tmp_path / f"{n}", gpus=n) for n in (1, None))
    assert "no node has 0.25 GPU" in demands.communicate(timeout=60)[1]
    assert "Fits run on CPUs" in takes.communicate(timeout=60)[1]
    assert (demands.returncode, takes.returncode) == (1, 0)
    node = cluster.add_node(cpus=0, gpus=1)
    output = drive(cluster, "both", tmp_path / "gpu", actors_per_gpu=2).communicate(timeout=60)[0]
    cluster.kill_node(node)
    assert [each["card_share"] for each in json.loads(output)] == ["", *["0.400"] * 4]


def test_a_fit_on_nodes_that_share_no_disk(cluster, bucket, small_catalog, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace, to hide the driver's files from the nodes")
    (source := tmp_path / "source").mkdir()
    (private := tmp_path / "private").mkdir()
    write_hdf5(source / "events.h5", event_arrays(small_catalog[0]))
    write_hdf5(source / "found.h5", injection_arrays(small_catalog[1]))

    def run(store):
        files = "data.events=events.h5", "data.injections=found.h5", f"store={store}"
        joined = "cluster=remote", f"cluster.address={cluster.address}", "cluster.gpus=0"
        command = command_line(*files, *joined, *FIXED, "sampler.effective_samples=500")
        script = f"mount -t tmpfs none '{private}' && cp -r . '{private}' && cd '{private}'"
        return subprocess.run(
            ["unshare", "-rm", "sh", "-c", f"{script} && {shlex.join(command)}"],
            cwd=source,
            env=os.environ | cluster.environment,
            capture_output=True,
            text=True,
            timeout=200,
        )

    assert "a node does not see" in run("unshared.zarr").stderr
    result = run("s3://gws/fit")
    assert result.returncode == 0, result.stderr
    ln_evidence = storage.open_results("s3://gws/fit")["diagnostics"]["ln_evidence"]
    assert float(ln_evidence) == pytest.approx(by_quadrature(*small_catalog)[0], abs=0.1)
    contents = bucket.contents("fit/")
    assert sum(name.endswith(("report.html", "/content")) for name in contents) == 3
    everything = b"".join(contents.values()).decode("latin-1") + result.stdout + result.stderr
    for secret in (SECRET, cluster.environment["RAY_AUTH_TOKEN"]):
        assert secret not in everything


@pytest.mark.parametrize("address", ["local", "", "ray://head:10001", "http://user:pw@head:8265"])
def test_an_address_that_would_start_or_proxy_a_ray_is_refused(address):
    with pytest.raises(ClusterError, match="HOST:PORT"):
        check_address(address)
