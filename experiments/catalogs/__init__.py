"""Events and injections: their in-memory form, and readers."""

from experiments.catalogs.events import EventOptions, read_events
from experiments.catalogs.injections import InjectionOptions, read_injections
from experiments.catalogs.schema import catalog_from_node, event_catalog, injection_set
from experiments.catalogs.selection import Rule
from experiments.catalogs.source_parameters import SourceParameter

__all__ = [
    "EventOptions",
    "InjectionOptions",
    "Rule",
    "SourceParameter",
    "catalog_from_node",
    "event_catalog",
    "injection_set",
    "read_events",
    "read_injections",
]
