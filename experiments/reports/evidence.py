"""Bayes factors between the models of a sweep, as far as the data support them."""

import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import copysign, hypot, isnan, nan

from experiments.labels import text_of
from experiments.limits import LOOSER_CUT
from experiments.reports.cells import ResultCell

# Kass & Raftery (1995) call |ln B| positive evidence from 1, strong from 3, very strong from 5.
_VERDICT_EDGES = (1, 3, 5)
# They deem less than this not worth more than a bare mention, so a smaller change is not either.
_LARGEST_HARMLESS_CHANGE = 1.0

_REMARKS = {
    "none": "no evidence: the gradient sampler gives no ln Z, and so no Bayes factor.",
    "unknown": (
        "unknown: no fit under the looser cut has converged. Repeat the command with "
        "cut.check_looser=true, and a higher sampler.max_calls (for dynesty, "
        "sampler.accepted_steps)."
    ),
    "withheld": (
        "withheld: the cut decides this comparison, not the data. It needs more PE samples "
        "or injections, or cut=variance with a higher cut.max_variance."
    ),
}


@dataclass(frozen=True)
class _Evidence:
    """What the table needs of one fit. `traits` holds its components, settings and priors."""

    labels: dict[str, str]
    converged: bool
    ln_value: float
    error: float
    ln_looser: float
    traits: dict[str, str]

    @property
    def name(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.labels.items())


def bayes_factor_tables(cells: Iterable[ResultCell]) -> list[str]:
    """Compare the fits of a sweep that differ in nothing but the model.

    Returns
    -------
    list of str
        A table of ln B for each such set of fits, followed by what sets their models apart.
        Fits of different catalogs get a sentence instead.
    """
    groups: dict[tuple, dict[str, list[_Evidence]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        fit = cell.tree.children.get("diagnostics")
        if fit is None or "ln_evidence" not in fit.data_vars or fit["ln_evidence"].ndim:
            continue
        labels = {key: value for key, value in cell.labels.items() if names_a_model(key)}
        evidence = _Evidence(
            labels,
            cell.status == "ok",
            float(fit["ln_evidence"]),
            float(fit["ln_evidence_error"]),
            float(fit.data_vars.get("ln_evidence_looser", nan)),
            _traits(cell),
        )
        groups[cell.without(*labels)][_text(cell, "catalog_hash")].append(evidence)
    tables = []
    for other_labels, by_catalog in groups.items():
        where = "".join(f", {key}={value}" for key, value in other_labels)
        tables += [_table(where, fits) for fits in by_catalog.values() if len(fits) > 1]
        if len(by_catalog) > 1:
            tables.append(
                f"These fits are of {len(by_catalog)} different catalogs{where}, between which "
                "there is no Bayes factor. Without files, each model simulates its own, unless "
                "truth=PRESET gives them one."
            )
    return tables


def names_a_model(key: str) -> bool:
    """Tell whether a swept key can change the fitted model. The injections' population cannot."""
    return key.split(".")[0] == "model" and not key.startswith("model.injected")


def _text(cell: ResultCell, name: str) -> str:
    """Read a text of the diagnostics. Runs of earlier releases lack some."""
    diagnostics = cell.tree["diagnostics"]
    return text_of(diagnostics, name) if name in diagnostics.data_vars else ""


def _traits(cell: ResultCell) -> dict[str, str]:
    traits = json.loads(_text(cell, "components") or "{}")
    for line in _text(cell, "priors").splitlines():
        name, equals, prior = line.removeprefix("# ").partition(" = ")
        if equals:
            traits[f"prior of {name}"] = prior
    return traits


def _verdict(ln_factor: float) -> float:
    """Give the strength of the evidence, from 0 to 3, with the sign of ln B."""
    return copysign(bisect(_VERDICT_EDGES, abs(ln_factor)), ln_factor)


def _table(where: str, fits: Sequence[_Evidence]) -> str:
    best, *others = sorted(
        fits, key=lambda fit: (not fit.converged, isnan(fit.ln_value), -fit.ln_value)
    )
    width = max(len(fit.name) for fit in fits)
    rows = {best.name: f"{'reference':>14}" if best.converged else " NOT CONVERGED"}
    remarks = []
    if best.converged and isnan(best.ln_value):
        rows[best.name] = f"{'no evidence':>14}"
        remarks.append(_REMARKS["none"])
    for fit in others:
        ln_factor = fit.ln_value - best.ln_value
        change = fit.ln_looser - best.ln_looser - ln_factor
        same_verdict = _verdict(ln_factor + change) == _verdict(ln_factor)
        if not fit.converged:
            rows[fit.name] = " NOT CONVERGED"
        elif isnan(ln_factor):
            rows[fit.name] = f"{'no evidence':>14}"
            remarks.append(_REMARKS["none"])
        elif isnan(change):
            rows[fit.name] = f"{'withheld':>14}{'unknown':>14}"
            remarks.append(_REMARKS["unknown"])
        elif abs(change) > _LARGEST_HARMLESS_CHANGE and not same_verdict:
            rows[fit.name] = f"{'withheld':>14}{change:+14.2f}"
            remarks.append(_REMARKS["withheld"])
        else:
            value = f"{ln_factor:.2f} +- {hypot(fit.error, best.error):.2f}"
            rows[fit.name] = f"{value:>14}{change:+14.2f}"
    return "\n".join(
        [
            f"ln Bayes factors{where}, and their change under a cut {LOOSER_CUT:g} times looser:",
            f"  {'':{width}}  {'ln B':>14}{'change':>14}",
            *(f"  {name:{width}}  {row}" for name, row in rows.items()),
            *dict.fromkeys(remarks),
            *_differences([best, *others]),
        ]
    )


def _differences(fits: Sequence[_Evidence]) -> list[str]:
    """List what differs between presets. A sweep of single keys names its differences itself."""
    if not any("model" in fit.labels for fit in fits):
        return []
    subjects_by_text = defaultdict(list)
    for subject in dict.fromkeys(subject for fit in fits for subject in fit.traits):
        presets_by_value: dict[str, set[str]] = defaultdict(set)
        for fit in fits:
            if subject in fit.traits:
                presets_by_value[fit.traits[subject]].add(fit.labels["model"])
        if len(set(map(frozenset, presets_by_value.values()))) > 1:
            text = "; ".join(
                f"{value} in {', '.join(sorted(presets))}"
                for value, presets in presets_by_value.items()
            )
            subjects_by_text[text].append(subject)
    lines = [f"  {', '.join(subjects)}: {text}" for text, subjects in subjects_by_text.items()]
    if not lines:
        return []
    return ["ln B weighs all that differs between these models:", *lines]
