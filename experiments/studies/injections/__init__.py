"""`study=injections`: a campaign of simulated sources, for estimating selection effects."""

from experiments.studies.declarations import PRIOR_KEYS, SIMULATION, StudyDeclaration

STUDY = StudyDeclaration(
    reads=(SIMULATION | {"model", "scale"}) - {"pe", "truth"},
    drawn_from="injections/snr",
    ignores=(*PRIOR_KEYS, "model.simulated", "catalog.size", "catalog.rate", "catalog.seed"),
)
