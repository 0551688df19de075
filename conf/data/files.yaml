# HDF5 tables (docs/data.md). With neither file, both are simulated.
events: null
injections: null
