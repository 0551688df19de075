"""The launch files, as far as they can be checked without a cloud."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.support import ROOT

LAUNCH = ROOT / "conf/launch"
# In a process of its own, since Ray must not be imported here before it is confined.
VALIDATE = """
import json, sys, yaml
from ray.autoscaler._private.util import prepare_config, validate_config
validate_config(config := prepare_config(yaml.safe_load(open(sys.argv[1]))))
print(json.dumps(config))
"""


@pytest.mark.parametrize(("cloud", "spot"), [("aws", '"spot"'), ("gcp", '"SPOT"')])
def test_rays_launcher_accepts_a_closed_cluster_that_scales_to_zero(cloud, spot):
    command = [sys.executable, "-c", VALIDATE, LAUNCH / f"{cloud}.yaml"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    config = json.loads(text.splitlines()[-1])
    for unwanted in ("0.0.0.0", "ray-wheels", "accessConfigs"):
        assert unwanted not in text
    assert config["provider"]["use_internal_ips"]
    for key in ("head_start_ray_commands", "worker_start_ray_commands"):
        assert "RAY_AUTH_MODE=token ray start" in config[key][-1]
    types = config["available_node_types"]
    assert spot not in json.dumps(types.pop("head"))
    assert {name for group in types.values() for name in group["resources"]} == {"CPU", "GPU"}
    for group in types.values():
        assert group["min_workers"] == 0
        assert spot in json.dumps(group["node_config"])
    for line in config["head_setup_commands"] + config["head_start_ray_commands"]:
        subprocess.run(["bash", "-n", "-c", line], check=True)


def test_the_rayjob_is_closed_and_scales_to_zero():
    job = yaml.safe_load((LAUNCH / "rayjob.yaml").read_text())["spec"]
    cluster = job["rayClusterSpec"]
    assert job["shutdownAfterJobFinishes"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert [group["minReplicas"] for group in cluster["workerGroupSpecs"]] == [0, 0]
    assert f'"ray>={cluster["rayVersion"][:4]},' in (ROOT / "pyproject.toml").read_text()


def test_the_slurm_script_parses():
    subprocess.run(["bash", "-n", LAUNCH / "slurm.sh"], check=True)
