"""A note gives the size of an effect and the key that mends it, once."""

import json

import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.reports.caveats import caveats, sweep_notes
from experiments.reports.cells import ResultCell
from experiments.shares import share_text


def cell(seed=0, attrs=None, **diagnostics):
    nodes = {
        "diagnostics": xr.Dataset(diagnostics),
        "sample_stats": xr.Dataset({"variance_events": 0.1, "variance_selection": 0.8}),
        "summary": xr.Dataset({"pe_method": "fast"}),
        "catalog": xr.Dataset(attrs=attrs),
    }
    return ResultCell({"seed": str(seed)}, "ok", xr.DataTree.from_dict(nodes))


def test_a_sweep_has_one_note_with_its_worst_figure():
    cells = [cell(seed, cut_edge_fraction=share) for seed, share in enumerate([0.2, 0.6, 0.01])]
    (note,) = sweep_notes(cells)
    assert "remove 60% of it. Raise injections.draws" in note
    assert note.endswith("(seed=0, seed=1; the figures are of seed=1)")


def test_the_share_that_the_injections_miss_is_below_one():
    (note,) = caveats(
        cell(uncovered_fraction=3.0, event_count=9, uncovered_edge="redshift above 1")
    )
    assert "75.0% of its detections, mostly at redshift above 1" in note
    assert "z_max" in note


def test_events_that_are_left_out_are_named():
    reasons = json.dumps({"GW1": "excluded", "GW2": "excluded", "GW3": "below the cut"})
    notes = caveats(cell(attrs={"left_out": reasons}))
    assert notes == ["Left out (excluded): GW1, GW2.", "Left out (below the cut): GW3."]


@given(st.integers(1, 700), st.floats(0, 1))
def test_a_share_has_wilsons_interval(trials, share):
    count = round(share * trials)
    text = share_text(count / trials, trials, "fits")
    assert text.startswith(f"{count} of {trials} fits (90% interval: ")
    ends = [float(word.rstrip("%)")) / 100 for word in text.split()[-3::2]]
    expected = stats.binomtest(count, trials).proportion_ci(0.9, "wilson")
    assert ends == pytest.approx(list(expected), abs=0.0051)
