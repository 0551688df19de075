"""The threshold study's result in words, and as a table."""

from math import isfinite, isnan

import xarray as xr

from experiments.reports.tables import text_table
from orchestrator import Scalars

_ZETAS = {
    "zeta_redshift": "zeta z",
    "zeta_mass_1": "zeta m1",
    "zeta_mass_ratio": "zeta q",
    "zeta_spin": "zeta a",
    "zeta_tilt": "zeta cos",
    "zeta_chi_eff": "zeta eff",
}


def headline(scalars: Scalars) -> str:
    """State the recommended threshold, and the number of events."""
    best = scalars["summary/recommended_threshold"]
    text = f"the loosest threshold with an acceptable Monte Carlo error is {best:g}"
    if isnan(best):
        text = "no threshold has an acceptable Monte Carlo error"
    if method := scalars.get("summary/pe_method"):
        text += f", on mock events with {method} PE"
    if rate := scalars.get("summary/true_rate"):
        text += f" and a local rate of {rate:.3g} / Gpc^3 / yr"
    # Runs of release 0.1.0 have no such counts.
    if most := scalars.get("summary/most_events"):
        fewest = scalars["summary/fewest_events"]
        counts = f"{most}" if most == fewest else f"{most} to {fewest}"
        text += f" (fits of {counts} events)"
    if failed := scalars["summary/unconverged"]:
        return f"NOT CONVERGED: {failed} of the fits. Of the rest, {text}"
    return text


def table(tree: xr.DataTree) -> str:
    """Give the recommendation, and Tables 1 and 2 of the paper."""
    summary = tree["summary"].to_dataset().load()
    fits = tree["diagnostics"].to_dataset().load()
    dim = str(summary["acceptable"].dims[0])
    zetas = [name for name in _ZETAS if name in summary]
    columns = {
        dim[:3].upper(): (summary[dim], "g"),
        "events": (summary["event_count"], ".0f"),
        **{_ZETAS[name]: (summary[name], ".2f") for name in zetas},
        "V 5%": (summary["variance"][:, 0], ".2f"),
        "V 95%": (summary["variance"][:, -1], ".2f"),
        "E [bit]": (fits["error_statistic"], ".3f"),
        "at cut": (fits["cut_edge_fraction"], ".0%"),
        "inj V<1": (summary["min_injections"][:, 0], ".1e"),
        "inj V<4": (summary["min_injections"][:, 1], ".1e"),
    }
    rows: list[dict[str, str]] = [{} for _ in range(summary.sizes[dim])]
    for heading, (values, style) in columns.items():
        for row, value in zip(rows, values.values, strict=True):
            row[heading] = "-" if isnan(value) else format(value, style)
    lines = [*_advice(summary, fits, dim, zetas), "", text_table(rows), ""]
    lines += [
        f"zeta: a 90% band's typical width over that at {summary['reference_threshold'].item():g}.",
        "V: the Monte Carlo variance of ln L. E: the information lost to it.",
        "at cut: the posterior that a 10% tighter cut would remove. inj: the injections needed.",
    ]
    if held := int(summary.get("held_injections", 0)):
        lines.append(
            f"{held} of the {int(summary['found_injections'][0])} found injections have no FAR, "
            "and keep the cut data.min_snr at every threshold."
        )
    if summary.sizes[dim] > 1:
        lines.append(
            f"Those for V < 1 go as the threshold to the power "
            f"{float(summary['min_injections_exponent'][0]):.2f}; the counts predict "
            f"{float(summary['predicted_exponent']):.2f}."
        )
    return "\n".join(lines)


def _advice(summary: xr.Dataset, fits: xr.Dataset, dim: str, zetas: list[str]) -> list[str]:
    lines: list[str] = []
    for value in summary[dim].values:
        row = summary.sel({dim: value})
        if row["acceptable"]:
            costs = [float(row[name]) for name in zetas if isfinite(row[name])]
            cost = f"a zeta of {min(costs):.1f} to {max(costs):.1f}" if costs else "some precision"
            cost = "nothing in precision" if value == summary["reference_threshold"] else cost
            return [
                f"Use {value:g}, which keeps {int(row['event_count'])} events and costs {cost}.",
                *lines,
            ]
        if not (own := fits.sel({dim: value}))["converged"]:
            lines.append(f"{value:g} has not converged: {own['problems'].item()}.")
            continue
        ways = [
            f"{float(row[f'{name}_factor']):.2g} times {what}"
            for name, what in (
                ("injection", "the injections"),
                ("sample", "the PE samples"),
                ("joint", "both injections and PE samples"),
            )
            if isfinite(row[f"{name}_factor"])
        ]
        lines.append(f"{value:g} would need at least {', or '.join(ways)}.")
    return lines
