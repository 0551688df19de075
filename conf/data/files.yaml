# HDF5 tables (docs/data.md). With neither file, a toy catalog is simulated.
events: null
injections: null
