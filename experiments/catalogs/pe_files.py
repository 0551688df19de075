"""One event's samples from GWTC-1, PESummary and bilby files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from experiments.catalogs.cosmology import cosmology_named
from experiments.catalogs.pe_priors import LVK_COSMOLOGY, PePrior, cosmology_in
from experiments.catalogs.sheets import Sheet, text_of
from experiments.errors import InputError

#: The analyses that the LVK's population papers use, in order of preference.
LABELS = ("C00:NRSur7dq4", "C00:Mixed", "C01:Mixed", "PrecessingSpinIMRHM", "Overall_posterior")

_GWTC2_LABELS = ("PublicationSamples", "PrecessingSpinIMRHM")
_EUCLIDEAN = PePrior("euclidean")


@dataclass(frozen=True)
class Analysis:
    """The samples under one label, and their prior if the file settles it."""

    label: str
    sheet: Sheet
    prior: PePrior | None

    def columns(self, prior: PePrior, cosmology_name: str) -> dict[str, np.ndarray]:
        """The seven source parameters under a cosmology, and the prior's density in them."""
        sheet, cosmology = self.sheet, cosmology_named(cosmology_name)
        distance = sheet.numbers("luminosity_distance", "luminosity_distance_mpc")
        if sheet.first(["mass_2", "m2_detector_frame_msun"]) or not sheet.first(["chirp_mass"]):
            mass_1, mass_2 = (
                sheet.numbers(f"mass_{n}", f"m{n}_detector_frame_msun") for n in (1, 2)
            )
            ratio = mass_2 / mass_1
        else:
            ratio = sheet.numbers("mass_ratio")
            mass_1 = sheet.numbers("chirp_mass") * (1 + ratio) ** 0.2 / ratio**0.6
        redshift = cosmology.redshift(distance)
        columns = {"mass_1": mass_1 / (1 + redshift), "mass_ratio": ratio, "redshift": redshift}
        columns["prior"] = prior.density(cosmology, *columns.values())
        for n in (1, 2):
            columns[f"a_{n}"] = sheet.numbers(f"a_{n}", f"spin{n}")
            if sheet.first(cosines := (f"cos_tilt_{n}", f"costilt{n}")):
                columns[f"cos_tilt_{n}"] = sheet.numbers(*cosines)
            else:
                columns[f"cos_tilt_{n}"] = np.cos(sheet.numbers(f"tilt_{n}"))
        return columns


def analysis_in_hdf5(
    file: h5py.File, name: str, labels: Sequence[str], strict: bool
) -> Analysis | None:
    """The first analysis among the `labels` or, unless `strict`, the only one; None if not PE.

    `name` is the file's, which the LVK uses to mark its distance prior.
    """
    if isinstance(group := file.get("posterior"), h5py.Group) and "priors" in file:
        priors = (
            text_of(np.ravel(file["priors"][()])[0])
            if isinstance(file["priors"], h5py.Dataset)
            else "{}"
        )
        return _bilby(Sheet.of_hdf5(group), _parsed(priors))
    tables = {k: v for k, v in file.items() if k.endswith("_posterior") and _is_compound(v)}
    if tables:
        label = _chosen(list(tables), labels, strict)
        return Analysis(label, Sheet.of_hdf5(tables[label]), _EUCLIDEAN)
    if isinstance(old := file.get("posterior_samples"), h5py.Group):
        tables = dict(old)
    else:
        groups = {k: v for k, v in file.items() if isinstance(v, h5py.Group)}
        tables = {k: v["posterior_samples"] for k, v in groups.items() if "posterior_samples" in v}
    if not tables:
        return None
    label = _chosen(list(tables), labels, strict)
    if isinstance(table := tables[label], h5py.Group) and "parameter_names" in table:
        names = map(text_of, table["parameter_names"][()])
        sheet = Sheet.of_arrays(dict(zip(names, table["samples"][()].T, strict=False)))
    else:
        sheet = Sheet.of_hdf5(table)
    return Analysis(label, sheet, _release_prior(file, name.lower(), label, list(tables)))


def analysis_in_json(path: Path) -> Analysis:
    """A bilby result. bilby's own loader would import the modules that the file names."""
    result = _parsed(path.read_text("utf-8-sig", "replace"))
    posterior = result.get("posterior")
    if not isinstance(posterior, dict) or not isinstance(posterior.get("content"), dict):
        raise InputError("it is JSON, but not a bilby result with a posterior")
    return _bilby(Sheet.of_arrays(posterior["content"]), result.get("priors") or {})


def _parsed(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except ValueError as error:
        raise InputError(f"its JSON is truncated or damaged: {error}") from error
    return parsed if isinstance(parsed, dict) else {}


def _bilby(sheet: Sheet, priors: Mapping[str, Any]) -> Analysis:
    def described(prior: Any) -> str:
        if not isinstance(prior, dict):
            return str(prior)
        arguments = ", ".join(f"{key}={value}" for key, value in prior.get("kwargs", {}).items())
        return f"{prior.get('__name__')}({arguments})"

    return Analysis("bilby", sheet, PePrior.stored({k: described(v) for k, v in priors.items()}))


def _is_compound(item: object) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.dtype.names)


def _chosen(present: list[str], labels: Sequence[str], strict: bool) -> str:
    if label := next((label for label in labels if label in present), None):
        return label
    if len(present) == 1 and not strict:
        return present[0]
    raise InputError(
        f"it has none of the analyses {', '.join(labels)}, but {', '.join(present)}; choose with "
        "data.labels, or data.label_of for this event"
    )


def _release_prior(file: h5py.File, name: str, label: str, present: list[str]) -> PePrior | None:
    if "nocosmo" in name:
        return _EUCLIDEAN
    stated = file.get(f"{label}/meta_data/meta_data/cosmology")
    cosmology = LVK_COSMOLOGY if stated is None else cosmology_in(text_of(np.ravel(stated[()])[0]))
    comoving = (cosmology and replace(_EUCLIDEAN, distance="comoving", cosmology=cosmology)) or None
    if "_cosmo" in name:
        return comoving
    # Reweighted files keep the text of their original prior, so only their names can tell.
    if "comoving" in name or "C01:Mixed" in present:
        return None
    if isinstance(stored := file.get(f"{label}/priors/analytic"), h5py.Group) and len(stored):
        sheet = Sheet.of_hdf5(stored)
        return PePrior.stored({key: "".join(sheet.words(key)) for key in sheet.columns})
    if label.startswith("C00:"):
        return comoving
    return None if set(present).isdisjoint(_GWTC2_LABELS) else _EUCLIDEAN
