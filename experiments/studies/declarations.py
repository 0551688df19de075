"""How a built-in study declares itself, and finding all that do.

A study is a folder of this package whose `__init__.py` sets `STUDY`. Every command imports those
files, so they import nothing slow.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from experiments.config import Config

#: The config groups that describe a mock catalog and its injections.
SIMULATION = frozenset({"catalog", "injections", "detectors", "waveform", "snr", "pe", "truth"})
#: The config groups that describe a fit of files or of a mock.
FIT = SIMULATION | {"data", "model", "scale", "cut", "likelihood", "sampler", "seed"}
#: The keys of `model` that only a fit reads, and those that only injections read.
PRIOR_KEYS = ("model.priors", "model.prior_file")
INJECTED_KEYS = ("model.injected", "model.injected_components")


@dataclass(frozen=True)
class StudyDeclaration:
    """What the commands need to know of a study before they import its code.

    Attributes
    ----------
    reads
        The shared config groups that it reads. Setting a key of any other is an error.
    drawn_from
        A variable of its result, as "node/name". Its `figures.py` draws every cell that has it.
    sections
        Its own config groups: by name, a dataclass with a default for every field.
    ignores
        Keys in the groups that it reads, which it does not read.
    also_reads
        Keys that it reads whichever option their group has.
    unread
        From a config, the further keys that have no effect, each with the reason.
    """

    reads: Collection[str]
    drawn_from: str
    sections: Mapping[str, type] = field(default_factory=dict)
    ignores: Collection[str] = ()
    also_reads: Collection[str] = ()
    unread: Callable[[Config], Mapping[str, str]] = lambda config: {}


@cache
def built_in_studies() -> dict[str, StudyDeclaration]:
    """Find the built-in studies.

    Returns
    -------
    dict
        Each one's declaration, by the name of its folder, which `study=NAME` chooses.
    """
    studies = {}
    for module in iter_modules([str(Path(__file__).parent)]):
        if module.ispkg:
            package = import_module(f"{__package__}.{module.name}")
            if hasattr(package, "STUDY"):
                studies[module.name] = package.STUDY
    return studies
