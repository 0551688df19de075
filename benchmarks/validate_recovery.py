"""A fit to 400 simulated events: does the joint 99% region hold the true population?"""

import json
import sys

import numpy as np

import storage
from benchmarks.common import run_experiments
from tests.support import joint_credible_level

COMMAND = ["study=fit", "model=threshold_paper", "cut.max_variance=4", "catalog.size=400"]
COMMAND += ["pe.samples=3000", "injections.draws=20000000", "sampler.effective_samples=2000"]

if __name__ == "__main__":
    store = sys.argv[1] if sys.argv[1:] else "validation.zarr"
    print(run_experiments(*COMMAND, f"store={store}"))
    tree = storage.open_results(store)
    truth = json.loads(tree.attrs["config"])["model"]["simulated"]
    truth["rate"] = float(tree["summary"]["true_rate"])
    print({name: float(np.mean(tree["posterior"][name] < x)) for name, x in truth.items()})
    print("variance:", np.quantile(tree["sample_stats"]["variance"], [0.05, 0.5, 0.95]))
    level = joint_credible_level(tree["posterior"], truth)
    print(f"the truth lies on the joint {level:.1%} contour")
    raise SystemExit(0 if level < 0.99 else "not recovered")
