"""Drivers for a joined cluster: `python -m tests.orchestrator.remote_driver JOB ADDRESS STORE`."""

import json
import sys
from dataclasses import replace

from orchestrator import Cluster, ClusterError, Runner, pool
from storage import Store
from tests.orchestrator.toy_tasks import GPU_STEP, STEP, Step

JOBS = {
    "steps": [STEP(Step(0), *(STEP(Step(value, seconds=0.5)) for value in range(1, 17)))],
    "both": [STEP(Step(100)), *(GPU_STEP(Step(value, seconds=0.3)) for value in range(4))],
}


def main(job, address, store, settings="{}"):
    cluster = replace(Cluster(address, gpus=None, retries=0), **json.loads(settings))
    pool._REFUSAL_SECONDS = 1
    runner = Runner(Store(store, create=True), cluster, packages=["tests"])
    try:
        done = runner.execute(lambda runner: runner.run_all(JOBS[job]))
    except ClusterError as error:
        sys.exit(str(error))
    print(json.dumps([each.scalars for each in done]))


if __name__ == "__main__":
    main(*sys.argv[1:])
