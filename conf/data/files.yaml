# HDF5 tables (docs/data.md). With neither file, both are simulated.
events: null
injections: null
# A CSV table of the events' GPS times, if their own file has none.
event_table: null
