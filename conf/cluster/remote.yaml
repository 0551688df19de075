# A Ray cluster that is already running; see docs/clusters.md.
address: auto
max_actors: 64
max_gpus: 4
