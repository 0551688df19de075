"""Events and injections: their in-memory form, and readers."""

from experiments.catalogs.hdf5 import read_events, read_injections
from experiments.catalogs.tables import event_catalog, injection_set

__all__ = ["event_catalog", "injection_set", "read_events", "read_injections"]
