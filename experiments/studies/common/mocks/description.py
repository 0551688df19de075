"""What the result of a fit says about the simulation that it fitted."""

import xarray as xr

from experiments.population import Model
from experiments.simulation import tables
from experiments.simulation.true_parameters import truth_for
from experiments.studies.data import Source


def mock_nodes(model: Model, events: Source, injections: Source) -> dict[str, xr.Dataset]:
    """Describe a mock catalog and its injections, for the result of a fit.

    Parameters
    ----------
    model
        The fitted model.
    events, injections
        The results of the tasks that supplied the data.

    Returns
    -------
    dict
        The nodes `summary` and `truth`, or none for real data. A variable that `truth` shares
        with the posterior is the true value of that parameter.
    """
    if not isinstance(events, xr.DataTree):
        return {}
    summary = events["summary"].to_dataset()
    failures = summary["waveform_failures"] + injections["summary"]["waveform_failures"]
    sizes = tables.summary(
        waveform_failures=int(failures),
        drawn=int(injections["summary"]["drawn"]),
        samples_per_event=events["events"].sizes["draw"],
    )
    truth = truth_for(model, events["truth"].to_dataset())
    return {"summary": summary.assign(sizes), "truth": truth}
