# Your own files (docs/data.md). With neither, both are simulated.
events: null
injections: null
