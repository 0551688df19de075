"""`study=pe`: a mock catalog, with posterior samples for each event."""

from experiments.studies.declarations import INJECTED_KEYS, PRIOR_KEYS, SIMULATION, StudyDeclaration

STUDY = StudyDeclaration(
    reads=(SIMULATION | {"model", "scale"}) - {"injections"},
    drawn_from="events/weight",
    ignores=(*PRIOR_KEYS, *INJECTED_KEYS),
)
