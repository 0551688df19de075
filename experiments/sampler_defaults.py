"""The default settings of the samplers and of parameter estimation.

The classes in `experiments.sampling` and `experiments.pe` and the schema of the command line all
take their defaults from here. The schema cannot ask the classes, since they import JAX.
"""

#: The time between the checkpoints of any sampler, in seconds.
CHECKPOINT_SECONDS = 300.0

# Adaptive importance sampling.
EFFECTIVE_SAMPLES = 5000
REPEATS = 2
MAX_CALLS = 2_000_000
#: The effective samples of each of many similar fits. They give its mean to 0.05 of its width.
REFIT_EFFECTIVE_SAMPLES = 500

# Hamiltonian Monte Carlo.
CHAIN_EFFECTIVE_SAMPLES = 400
CHAINS = 16
MAX_R_HAT = 1.01
#: Those of each of many similar fits.
REFIT_CHAIN_EFFECTIVE_SAMPLES = 200
REFIT_MAX_R_HAT = 1.05
#: `sampler=auto` takes the gradient sampler above this many free numbers. The calls of importance
#: sampling grow at least as their square, and it has been tested up to 30.
MOST_IMPORTANCE_DIMENSIONS = 40

# Nested sampling.
LIVE_POINTS = 500
DLOGZ = 0.1
STOCK = False
#: The accepted steps of a walk that moves a few coordinates at a time.
SUBSPACE_ACCEPTED_STEPS = 20
#: The accepted steps of bilby's walk, which mixes more slowly. This is bilby's own default.
BILBY_ACCEPTED_STEPS = 60

# Parameter estimation of single events.
EVENT_SAMPLES = 15_000
EVENT_LIVE_POINTS = 4000
EVENT_WALK = "bilby"
BINNING_EPSILON = 0.025
