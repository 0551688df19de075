"""Stored realizations of GWTC-3 against independent fits to catalogs whose rows really repeat.

Run `benchmarks.catalog_variance` first. The three realizations that took the most likelihood
calls come first, then those from 0 on.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

import storage
from benchmarks.common import parser, run_experiments

SHARES = np.array([0.05, 0.5, 0.95])


def write_duplicated(shared, tree, index, folder):
    """The realization as plain files, from the stored copies and the segments' GPS times alone."""
    source = shared / "data/gwtc3"
    resampling = tree["resampling"].to_dataset().sel(realization=index)
    paths = [folder / f"{name}_{index}.h5" for name in ("events", "injections")]
    with h5py.File(source / "events.h5") as old, h5py.File(paths[0], "w") as new:
        for name, column in old.items():
            new[name] = np.repeat(column[()], resampling["event_copies"].values, axis=0)
    with h5py.File(source / "injections_assigned_times.h5") as old, h5py.File(paths[1], "w") as new:
        segments = np.searchsorted(resampling["segment_start"], old["geocent_time"], "right") - 1
        copies = resampling["segment_copies"].values[segments]
        for name, column in old.items():
            new[name] = np.repeat(column[()], copies) if column.ndim else column[()]
        new["total_generated"][()] += copies.sum() - copies.size
    return paths


def compare(first, second):
    """The differences of two fits in standard errors: ln Z, and three quantiles a parameter."""
    fits = [tree["diagnostics"] for tree in (first, second)]
    # Resampling the weighted points adds noise of its own.
    variance = sum(
        1 / float(fit["effective_samples"]) + 0.5 / tree["posterior"].sizes["draw"]
        for fit, tree in zip(fits, (first, second), strict=True)
    )
    scores = []
    widths = []
    for name, draws in second["posterior"].data_vars.items():
        ours = first["posterior"][name].values.ravel()
        edges = np.quantile(draws, SHARES)
        shares = (ours[:, None] <= edges).mean(axis=0)
        scores.append((shares - SHARES) / np.sqrt(variance * SHARES * (1 - SHARES)))
        widths.append(abs(np.median(ours) - edges[1]) / np.ptp(edges))
    difference = float(fits[0]["ln_evidence"] - fits[1]["ln_evidence"])
    error = np.hypot(*(float(fit["ln_evidence_error"]) for fit in fits))
    print(
        f"quantiles {np.sqrt(np.mean(np.square(scores))):.2f} sigma, {np.abs(scores).max():.1f} "
        f"at worst; medians within {max(widths):.3f} widths; ln Z {difference:+.2f} +- {error:.2f}",
        flush=True,
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--store", type=Path, default="variance.zarr")
    arguments.add_argument("--name", default="bootstrap")
    arguments.add_argument("--ranks", type=int, nargs="+", default=range(10))
    arguments.add_argument("overrides", nargs="*", help="such as sampler=dynesty")
    options = arguments.parse_intermixed_args()
    tree = storage.open_results(options.store, options.name)
    hardest = np.argsort(-tree["diagnostics"]["likelihood_calls"].values)[:3].tolist()
    order = list(dict.fromkeys([*hardest, *range(tree["diagnostics"].sizes["realization"])]))
    (folder := options.store.with_suffix(f".{options.name}")).mkdir(exist_ok=True)
    settings = [o for o in json.loads(tree.attrs["overrides"]) if o.startswith(("model", "cut"))]
    for index in (order[rank] for rank in options.ranks):
        events, injections = write_duplicated(options.shared, tree, index, folder)
        files = f"data.events={events}", f"data.injections={injections}", f"store={folder}/fits"
        run_experiments(*files, *settings, "seed=1", f"name=copy{index}", *options.overrides)
        nodes = {
            n: tree[n].to_dataset().sel(realization=index) for n in ("posterior", "diagnostics")
        }
        print(f"realization {index}: ", end="")
        compare(xr.DataTree.from_dict(nodes), storage.open_results(folder / "fits", f"copy{index}"))


if __name__ == "__main__":
    main()
