"""What the result of a fit says about the simulation that it fitted."""

import xarray as xr

from experiments.simulation import tables
from experiments.studies.data import Source


def mock_nodes(events: Source, injections: Source) -> dict[str, xr.Dataset]:
    """The nodes that describe a mock catalog and its injections. Real data have none."""
    if not isinstance(events, xr.DataTree):
        return {}
    summary = events["summary"].to_dataset()
    failures = summary["waveform_failures"] + injections["summary"]["waveform_failures"]
    more = tables.summary(
        waveform_failures=int(failures),
        drawn=int(injections["summary"]["drawn"]),
        samples_per_event=events["events"].sizes["draw"],
    )
    return {"summary": summary.assign(more)}
