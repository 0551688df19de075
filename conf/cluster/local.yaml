# An embedded Ray on this machine: by default one actor per core and one per GPU.
max_actors: null
gpus: null
