"""Events and injections: their in-memory form, and readers."""

from experiments.catalogs.events import read_events
from experiments.catalogs.frames import detector_frame, in_cosmology
from experiments.catalogs.injections import read_injections
from experiments.catalogs.options import EventOptions, InjectionOptions
from experiments.catalogs.schema import catalog_from_node, event_catalog, injection_set
from experiments.catalogs.selection import Rule
from experiments.catalogs.source_parameters import SourceParameter

__all__ = [
    "EventOptions",
    "InjectionOptions",
    "Rule",
    "SourceParameter",
    "catalog_from_node",
    "detector_frame",
    "event_catalog",
    "in_cosmology",
    "injection_set",
    "read_events",
    "read_injections",
]
