# An embedded Ray on this machine: by default one actor per core, and those of its GPUs.
max_actors: null
gpus: null
