"""GWTC-3 posteriors for five seeds under both reference cuts, or by dynesty under one."""

import json

import numpy as np

import storage
from benchmarks.common import gwtc3_overrides, parser, run_experiments

CUTS = {"variance": "max_variance_4", "effective_samples": "effective_samples"}


def compare(tree, reference):
    """Errors in the medians and the 5% and 95% points, in 90% widths, and in ln Z."""
    errors = []
    for name, draws in tree["posterior"].data_vars.items():
        expected = np.array(reference["quantiles_5_50_95"][name])
        errors.append(np.abs(np.quantile(draws, [0.05, 0.5, 0.95]) - expected) / np.ptp(expected))
    low, median, high = np.max(errors, axis=0)
    diagnostics = tree["diagnostics"]
    evidence = float(diagnostics["ln_evidence"]) - reference["ln_evidence"]
    print(
        f"medians {median:.3f}, tails {max(low, high):.3f}, ln Z {evidence:+.3f} +- "
        f"{float(diagnostics['ln_evidence_error']):.3f}, "
        f"{int(diagnostics['likelihood_calls'])} calls"
    )
    return median < 0.05 and max(low, high) < 0.12 and abs(evidence) < 0.2


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--store", default="validation.zarr")
    arguments.add_argument("--dynesty", action="store_true")
    options = arguments.parse_args()
    references = json.loads((options.shared / "reference/gwtc3_posterior.json").read_text())
    common = [*gwtc3_overrides(options.shared), "cut.max_variance=4", f"store={options.store}"]
    if options.dynesty:
        run_experiments(*common, "sampler=dynesty", "seed=1")
        compare(storage.open_results(options.store), references["max_variance_4"])
        return
    run_experiments("-m", *common, f"cut={','.join(CUTS)}", "seed=1,2,3,4,5")
    tree = storage.open_results(options.store)
    passed = []
    for cut, reference in CUTS.items():
        for seed in range(1, 6):
            print(f"cut={cut} seed={seed}: ", end="")
            passed.append(compare(tree.sel(cut=cut, seed=seed), references[reference]))
    raise SystemExit(0 if all(passed) else "outside the tolerances")


if __name__ == "__main__":
    main()
