"""What `study=correlation` says about a result. Runs of release 0.1.0 have no exact rates."""

from collections.abc import Mapping
from math import isnan

import xarray as xr

from experiments.reports.tables import text_table
from experiments.shares import percent_text
from orchestrator import Scalars

_RATE_HEADINGS = {
    "false_positive_rate": "false, Gaussian",
    "exact_false_positive_rate": "false, exact",
}


def headline(scalars: Scalars) -> str:
    """State the rates of a single configuration, given the result's scalars by path."""
    if "summary/catalogs" not in scalars:
        return "every configuration of arXiv:2606.21076"
    summary = {name.removeprefix("summary/"): value for name, value in scalars.items()}
    false_positives = _both_rates(summary, "false_positive_rate")
    text = f"false positives in {false_positives}"
    if summary["rho_true"]:
        size = summary["required_catalog_size"]
        needs = "is out of reach" if isnan(size) else f"takes {size:.0f} events"
        text = (
            f"detected in {_both_rates(summary, 'detection_rate')}, and {summary['power']:.1%} "
            f"{needs}; the 90% interval misses the truth in {false_positives}"
        )
    return (
        f"by the Gaussian approximation, {text}; of {summary['catalogs']} catalogs, "
        f"{summary['nonpositive_variance']} have no estimate and {summary['rho_beyond_one']} have "
        "|rho| > 1"
    )


def table(tree: xr.DataTree) -> str:
    """Tabulate each configuration's quantiles, false positives and unphysical estimates."""
    summary = tree["summary"].to_dataset().load()
    if "configuration" not in summary.dims:
        summary = summary.expand_dims(configuration=[""])
    rows = []
    for index, label in enumerate(summary["configuration"].values):
        values = {str(name): variable.values[index] for name, variable in summary.items()}
        row = {"": label} if label else {}
        for heading, rho in zip(("rho 5%", "median", "95%"), values["rho"], strict=True):
            row[heading] = f"{rho:.3f}"
        row["sigma"] = f"{values['sigma_rho'][1]:.3f}"
        for name, heading in _RATE_HEADINGS.items():
            if name in values:
                row[heading] = _rate(values, name)
        row["no est."] = str(values["nonpositive_variance"])
        row["|rho|>1"] = str(values["rho_beyond_one"])
        rows.append(row)
    return text_table(rows, left=[""])


def _both_rates(values: Mapping[str, float], name: str) -> str:
    text = _rate(values, name)
    if f"exact_{name}" in values:
        text += f" (exact posterior: {_rate(values, f'exact_{name}')})"
    return text


def _rate(values: Mapping[str, float], name: str) -> str:
    return percent_text(values[name], values[f"{name}_error"])
