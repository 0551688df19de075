"""A fit's result as the files that popsummary and bilby open. Neither is needed to write them.

Both formats hold only scalars, so an array parameter becomes a column for each element.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from experiments.labels import flat_values, split_arrays, text_of


def write_popsummary(fit: xr.DataTree, path: Path, model_name: str, caveats: list[str]) -> None:
    """Write a fit as a popsummary file.

    Parameters
    ----------
    fit
        The result of one fit. If it has a `predictive` node, the file also holds the informed
        events, the predicted ones and the curves, for the first draws.
    path
        The HDF5 file, which is replaced.
    model_name
        What the file calls the population model.
    caveats
        Warnings for its readers, as sentences.
    """
    posterior = split_arrays(fit["posterior"])
    draws = flat_values(posterior)
    # Many cluster file systems refuse locks.
    with h5py.File(path, "w", locking=False) as file:
        file.attrs.update(
            hyperparameters=list(draws),
            hyperparameter_descriptions=[posterior[name].long_name for name in draws],
            hyperparameter_units=[posterior[name].units for name in draws],
            hyperparameter_latex_labels=list(draws),
            model_names=[model_name],
            references=[],
            caveats=caveats,
            event_sample_IDs=[],
        )
        file.create_group("prior")
        file["posterior/hyperparameter_samples"] = np.column_stack(list(draws.values()))
        if "predictive" in fit.children:
            _write_predictive(file, fit["predictive"].to_dataset())
        if "catalog" in fit.children:
            file.attrs["event_waveforms"] = list(fit["catalog"].to_dataset()["label"].values)


def _write_predictive(file: h5py.File, predictive: xr.Dataset) -> None:
    names = sorted(str(n).removeprefix("informed_") for n in predictive if "informed_" in str(n))
    file.attrs.update(
        events=list(predictive["event"].values),
        event_parameters=names,
        event_parameter_units=[predictive[f"informed_{name}"].units for name in names],
    )
    written = []
    for kind, key in (
        ("informed", "reweighted_event_samples"),
        ("predicted", "reweighted_injections"),
    ):
        stacked = np.stack([predictive[f"{kind}_{name}"].values.T for name in names], axis=-1)
        written.append(file.create_dataset(f"posterior/{key}", data=stacked[:, None]))
    for name, curve in predictive.items():
        if (column := str(curve.dims[-1])) not in ("event", "source"):
            group = file.create_group(f"posterior/rates_on_grids/{name}")
            group["positions"] = predictive[column].values[None]
            group["rates"] = curve.values
            written.append(group)
            group.attrs.update(parameters=[column], description=curve.long_name, units=curve.units)
    for item in written:
        item.attrs["hyperparameter_sample_idx_map"] = np.arange(predictive.sizes["draw"])


def write_bilby_result(fit: xr.DataTree, path: Path, label: str, caveats: list[str]) -> None:
    """Write a fit as a bilby result: the draws with ln L and its variance, the priors and ln Z.

    Parameters
    ----------
    fit
        The result of one fit. Priors that bilby cannot express are left out.
    path
        The JSON file, which is replaced.
    label
        The result's label.
    caveats
        Warnings for its readers, as sentences, which go into `meta_data`.
    """
    draws = flat_values(split_arrays(fit["posterior"]))
    stats = flat_values(fit["sample_stats"])
    diagnostics = fit["diagnostics"]
    free = [name for name, values in draws.items() if np.ptp(values)]
    columns = draws | {"log_likelihood": stats["ln_likelihood"], "variance": stats["variance"]}
    # Not every store records them.
    lines = text_of(diagnostics, "priors").splitlines() if "priors" in diagnostics else []
    result = {
        "label": label,
        "outdir": ".",
        "sampler": "gwsweep",
        "meta_data": {"caveats": caveats},
        "priors": dict(line.split(" = ") for line in lines if not line.startswith("#")),
        "search_parameter_keys": free,
        "fixed_parameter_keys": [name for name in draws if name not in free],
        "parameter_labels": free,
        "parameter_labels_with_unit": free,
        "log_evidence": float(diagnostics["ln_evidence"]),
        "log_evidence_err": float(diagnostics["ln_evidence_error"]),
        "posterior": {
            "__dataframe__": True,
            "content": {k: v.tolist() for k, v in columns.items()},
        },
    }
    path.write_text(json.dumps(result))
