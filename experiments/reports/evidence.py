"""Bayes factors between the models of a sweep."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from experiments.reports.cells import ResultCell


def bayes_factor_tables(cells: Iterable[ResultCell]) -> list[str]:
    """One table for each set of fits that differ in nothing but the model."""
    groups = defaultdict(list)
    for cell in cells:
        fits = cell.tree.children.get("diagnostics")
        if fits is not None and "ln_evidence" in fits.data_vars and not fits["ln_evidence"].ndim:
            keys = [key for key in cell.labels if key.split(".")[0] == "model"]
            name = " ".join(f"{key}={cell.labels[key]}" for key in keys)
            groups[cell.without(*keys)].append((name, cell.status, fits))
    return [_table(labels, rows) for labels, rows in groups.items() if len(rows) > 1]


def _table(labels: tuple[tuple[str, str], ...], rows: list) -> str:
    rows = sorted(rows, key=lambda row: (row[1] != "ok", -float(row[2]["ln_evidence"])))
    best, width = rows[0][2], max(len(name) for name, *_ in rows)
    where = "".join(f", {key}={value}" for key, value in labels)
    lines = [f"ln Bayes factors against the best model{where}:"]
    for name, status, fit in rows:
        ln_factor = float(fit["ln_evidence"] - best["ln_evidence"])
        error = float(np.hypot(fit["ln_evidence_error"], best["ln_evidence_error"])) * (
            fit is not best
        )
        verdict = f"{ln_factor:8.2f} +- {error:.2f}" if status == "ok" else "   NOT CONVERGED"
        lines.append(f"  {name:{width}}{verdict}")
    return "\n".join(lines)
