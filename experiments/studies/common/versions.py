"""The versions of the code that several types of task share, for their `shared_code`.

Raise one when that code's numbers change. Every task that declares it then gets a new key, and so
does every task that follows from one. `tests/golden` fails if a number changes under an old key.
"""

#: `experiments.models`: the densities, their draws and their marginals.
MODELS = {"models": 1}
#: With them, the population likelihood.
LIKELIHOOD = MODELS | {"likelihood": 1}
#: `experiments.sampling`.
SAMPLERS = {"samplers": 1}
#: All that sampling a population's posterior rests on.
FITTING = LIKELIHOOD | SAMPLERS
#: The waveforms and the detectors of `experiments.simulation`.
SIGNALS = {"signals": 1}
#: The readers of `experiments.catalogs`.
READERS = {"readers": 1}
