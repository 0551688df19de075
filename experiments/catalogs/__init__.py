"""Events and injections: their in-memory form, and readers."""

from experiments.catalogs.hdf5 import read_events, read_injections
from experiments.catalogs.tables import catalog_from_node, event_catalog, injection_set

__all__ = ["catalog_from_node", "event_catalog", "injection_set", "read_events", "read_injections"]
