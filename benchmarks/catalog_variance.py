"""The cost and the answers of `study=catalog_variance`, one job at a time."""

import numpy as np

import storage
from benchmarks.common import parser, run_experiments, timed_gwtc3_overrides

GWTC3 = ["model=power_law_peak", "cut=effective_samples"]
JOBS = {
    "bootstrap": [*GWTC3, "bootstrap.peak_ranges=[[25,45],[5,15]]"],
    "jackknife": [*GWTC3, "bootstrap.method=jackknife"],
    "gwtc4": [
        "model=gwtc4",
        "cut=variance",
        "bootstrap.realizations=50",
        "sampler.effective_samples=2000",
    ],
    "simulated": [
        "model=gwtc4",
        "catalog.size=153",
        "pe.samples=5000",
        "injections.draws=26000000",
        "model.injected.lamb=-2",
        "sampler.effective_samples=500",
        "bootstrap.realizations=5",
    ],
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("job", choices=JOBS)
    arguments.add_argument("overrides", nargs="*")
    arguments.add_argument("--store", default="variance.zarr")
    options = arguments.parse_intermixed_args()
    data = [] if options.job == "simulated" else timed_gwtc3_overrides(options.shared)
    overrides = [*data, *JOBS[options.job], f"name={options.job}", *options.overrides]
    print(run_experiments("study=catalog_variance", f"store={options.store}", *overrides))
    tree = storage.open_results(options.store)
    print(f"original fit: {float(tree['original/diagnostics/seconds']):.0f} CPU-s")
    diagnostics = tree["diagnostics"]
    print(f"{int(diagnostics['reweighted'].sum())} realizations needed no draws of their own")
    for name in (
        "seconds",
        "likelihood_calls",
        "effective_samples",
        "pareto_k",
        "cut_edge_fraction",
    ):
        values = diagnostics[name].values
        least, median, most = np.quantile(values, [0, 0.5, 1])
        print(f"{name}: mean {values.mean():.4g}, median {median:.4g}, {least:.4g} to {most:.4g}")


if __name__ == "__main__":
    main()
