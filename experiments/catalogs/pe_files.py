"""One event's samples from GWTC-1, PESummary and bilby files."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from experiments.catalogs.cosmology import cosmology_named
from experiments.catalogs.file_tables import TIME_NAMES, FileTable, member, text_of
from experiments.catalogs.files import open_text
from experiments.catalogs.options import EventOptions
from experiments.catalogs.pe_priors import LVK_COSMOLOGY, PePrior, StoredPrior, cosmology_in
from experiments.catalogs.plain import WEIGHT_NAMES, weight_column
from experiments.errors import InputError, setting

_GWTC2_LABELS = ("PublicationSamples", "PrecessingSpinIMRHM")
_EUCLIDEAN = StoredPrior("euclidean", chirp_mass=False)
_DISTANCE_NAMES = ("luminosity_distance", "luminosity_distance_mpc")
_READ = re.compile(r"(mass|a|(cos_)?tilt)_[12]|(spin|costilt)[12]|m[12]_detector_frame_msun")
# bilby sets this when it has resampled a result. Any weights that remain have been applied.
_RESAMPLED = "reweighted_using_rejection_sampling"


@dataclass(frozen=True)
class Analysis:
    """One analysis of an event, in a parameter-estimation file.

    Attributes
    ----------
    label
        Its name in the file.
    file_table
        Its posterior samples.
    prior
        What the file says of their prior.
    """

    label: str
    file_table: FileTable
    prior: StoredPrior

    def __post_init__(self) -> None:
        others = "chirp_mass", "mass_ratio", *_DISTANCE_NAMES, *WEIGHT_NAMES, *TIME_NAMES
        self.file_table.preload([*filter(_READ.fullmatch, self.file_table.columns), *others])

    @property
    def has_fixed_spins(self) -> bool:
        """Whether a spin is zero or along the orbit in all samples, or was held at one value."""
        if re.search(r"is (DeltaFunction|[\d.-]+(,|$))", self.prior.spins or ""):
            return True
        for n in (1, 2):
            magnitude = self.file_table.numbers_or_nan(f"a_{n}", f"spin{n}")
            cosine = self.file_table.numbers_or_nan(f"cos_tilt_{n}", f"costilt{n}")
            sine = np.sin(self.file_table.numbers_or_nan(f"tilt_{n}"))
            if not magnitude.any() or (np.abs(cosine) == 1).all() or (np.abs(sine) < 1e-6).all():
                return True
        return False

    def columns(self, prior: PePrior, cosmology_name: str, spins: bool) -> dict[str, np.ndarray]:
        """Compute the source parameters, the prior's density in them, and any weight.

        Parameters
        ----------
        prior
            The prior under which the samples were drawn.
        cosmology_name
            The cosmology that turns distances into redshifts.
        spins
            Whether to read the spins. If not, the prior is that of the masses and the redshift
            alone.
        """
        file_table = self.file_table
        cosmology = cosmology_named(cosmology_name)
        distance = file_table.numbers(*_DISTANCE_NAMES)
        if file_table.first(["mass_2", "m2_detector_frame_msun"]) or not file_table.first(
            ["chirp_mass"]
        ):
            mass_1, mass_2 = (
                file_table.numbers(f"mass_{n}", f"m{n}_detector_frame_msun") for n in (1, 2)
            )
            ratio = mass_2 / mass_1
        else:
            ratio = file_table.numbers("mass_ratio")
            mass_1 = file_table.numbers("chirp_mass") * (1 + ratio) ** 0.2 / ratio**0.6
        redshift = cosmology.redshift(distance)
        columns = {"mass_1": mass_1 / (1 + redshift), "mass_ratio": ratio, "redshift": redshift}
        columns["prior"] = prior.density(cosmology, *columns.values())
        columns |= weight_column(file_table)
        if not spins:
            # The integral over two cosines, which keeps ln Z comparable with a model of spins.
            return columns | {"prior": 4 * columns["prior"]}
        for n in (1, 2):
            columns[f"a_{n}"] = file_table.numbers(f"a_{n}", f"spin{n}")
            if file_table.first(cosines := (f"cos_tilt_{n}", f"costilt{n}")):
                columns[f"cos_tilt_{n}"] = file_table.numbers(*cosines)
            else:
                columns[f"cos_tilt_{n}"] = np.cos(file_table.numbers(f"tilt_{n}"))
        return columns


def _is_bilby(file: h5py.File) -> bool:
    return isinstance(file.get("posterior"), h5py.Group) and "priors" in file


def _gwtc1_tables(file: h5py.File) -> dict[str, h5py.Dataset]:
    return {k: v for k, v in file.items() if k.endswith("_posterior") and _is_compound(v)}


def _pesummary_groups(file: h5py.File) -> dict[str, tuple[h5py.Group, str]]:
    """For each label, the group that holds its samples and their name there."""
    if isinstance(old := file.get("posterior_samples"), h5py.Group):
        return {label: (old, label) for label in old}
    groups = {k: v for k, v in file.items() if isinstance(v, h5py.Group)}
    return {
        label: (group, "posterior_samples")
        for label, group in groups.items()
        if "posterior_samples" in group or "mcmc_chains" in group
    }


def holds_analyses(file: h5py.File) -> bool:
    """Whether an HDF5 file has the layout of GWTC-1, PESummary or bilby."""
    return bool(_is_bilby(file) or _gwtc1_tables(file) or _pesummary_groups(file))


def analysis_in_hdf5(file: h5py.File, name: str, labels: Sequence[str], strict: bool) -> Analysis:
    """Choose an analysis in an HDF5 file.

    Parameters
    ----------
    file
        The open file.
    name
        The file's name, which the LVK uses to mark its distance prior.
    labels
        The analyses to look for, in order of preference.
    strict
        Whether one of those is required. If not, a file's only analysis will do.
    """
    if _is_bilby(file):
        priors = "{}"
        if isinstance(stored := member(file, "priors"), h5py.Dataset):
            priors = text_of(np.ravel(stored[()])[0])
        resampled = f"meta_data/{_RESAMPLED}" in file
        return _bilby(FileTable.of_hdf5(file["posterior"]), _parsed(priors), resampled)
    if gwtc1 := _gwtc1_tables(file):
        label = _chosen(list(gwtc1), labels, strict)
        return Analysis(label, FileTable.of_hdf5(gwtc1[label]), _EUCLIDEAN)
    tables = _pesummary_groups(file)
    # The wanted analysis may be the one whose link is broken.
    for label in labels:
        if label in file:
            member(file, label)
    label = _chosen(list(tables), labels, strict)
    group, key = tables[label]
    if key not in group:
        raise InputError(
            f"it is a PESummary file with chains but no posterior_samples under {label}; have "
            "PESummary combine the chains"
        )
    if isinstance(table := member(group, key), h5py.Group) and "parameter_names" in table:
        names = map(text_of, table["parameter_names"][()])
        file_table = FileTable.of_arrays(dict(zip(names, table["samples"][()].T, strict=False)))
    else:
        file_table = FileTable.of_hdf5(table)
    analysis = Analysis(label, file_table, StoredPrior())
    return replace(analysis, prior=_release_prior(file, name.lower(), analysis, list(tables)))


def analysis_in_json(path: Path) -> Analysis:
    """A bilby result. bilby's own loader would import the modules that the file names."""
    with open_text(path) as file:
        result = _parsed(file.read())
    posterior = result.get("posterior")
    if not isinstance(posterior, dict) or not isinstance(posterior.get("content"), dict):
        raise InputError("it is JSON, but not a bilby result with a posterior")
    resampled = _RESAMPLED in (result.get("meta_data") or {})
    return _bilby(FileTable.of_arrays(posterior["content"]), result.get("priors") or {}, resampled)


def _parsed(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except ValueError as error:
        raise InputError(f"its JSON is truncated or damaged: {error}") from error
    return parsed if isinstance(parsed, dict) else {}


def _bilby(file_table: FileTable, priors: Mapping[str, Any], resampled: bool) -> Analysis:
    def described(prior: Any) -> str:
        if not isinstance(prior, dict):
            return str(prior)
        arguments = ", ".join(f"{key}={value}" for key, value in prior.get("kwargs", {}).items())
        return f"{prior.get('__name__')}({arguments})"

    if resampled:
        file_table = replace(
            file_table, columns={k: v for k, v in file_table.columns.items() if k != "weights"}
        )
    return Analysis(
        "bilby", file_table, _stored({k: described(v) for k, v in priors.items()}, file_table)
    )


def _stored(texts: dict[str, str], file_table: FileTable) -> StoredPrior:
    # A run that marginalises over the distance stores it as fixed, and draws it afterwards.
    if re.match(r"[\w.]*DeltaFunction|[\d.]+$", texts.get("luminosity_distance", "")):
        distances = file_table.numbers_or_nan(*_DISTANCE_NAMES)
        if np.unique(distances).size > 1:
            del texts["luminosity_distance"]
    return StoredPrior.of(texts)


def _is_compound(item: object) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.dtype.names)


def _chosen(present: list[str], labels: Sequence[str], strict: bool) -> str:
    if label := next((label for label in labels if label in present), None):
        return label
    if len(present) == 1 and not strict:
        return present[0]
    raise InputError(
        f"it has none of the analyses {', '.join(labels)}, but {', '.join(present)}; choose with "
        f"{setting(EventOptions, 'labels')}, or {setting(EventOptions, 'label', 'EVENT')} for this "
        "event"
    )


def _release_prior(
    file: h5py.File, name: str, analysis: Analysis, present: list[str]
) -> StoredPrior:
    label = analysis.label
    if re.search("no[_-]?cosmo", name):
        return _EUCLIDEAN
    if re.search("_cosmo(?![a-z])", name):
        return _comoving(file, label)
    if "comoving" in name or "C01:Mixed" in present:
        gap = "a file that was reweighted in distance keeps the text of its first prior"
        return StoredPrior(gaps=(f"{gap}, and its name has neither _cosmo nor nocosmo",))
    if isinstance(stored := file.get(f"{label}/priors/analytic"), h5py.Group) and len(stored):
        priors = FileTable.of_hdf5(stored)
        return _stored(
            {key: "".join(priors.words(key)) for key in priors.columns}, analysis.file_table
        )
    if label.startswith("C00:"):
        return _comoving(file, label)
    if set(present).isdisjoint(_GWTC2_LABELS):
        return StoredPrior(gaps=("it stores no priors, and is of no known release",))
    return _EUCLIDEAN


def _comoving(file: h5py.File, label: str) -> StoredPrior:
    stated = file.get(f"{label}/meta_data/meta_data/cosmology")
    text = LVK_COSMOLOGY if stated is None else text_of(np.ravel(stated[()])[0])
    if cosmology := cosmology_in(text):
        return StoredPrior("comoving", cosmology, chirp_mass=False)
    return StoredPrior(chirp_mass=False, gaps=(f"its cosmology {text!r} is unknown",))
