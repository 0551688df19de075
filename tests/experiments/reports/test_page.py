"""The page of a run shows a user's text as text."""

import json
from html.parser import HTMLParser

import xarray as xr

from experiments.reports.cells import ResultCell
from experiments.reports.page import Answer, page


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.texts += [value for _, value in attrs]

    def handle_data(self, data):
        self.texts.append(data)


def marked(place):
    return f'<b>"{place}" & {{{{ 1 + 1 }}}}</b>'


def test_no_text_of_a_run_becomes_markup(tmp_path):
    attrs = {
        "name": marked("name"),
        "config": json.dumps({"store": "<b>"}),
        "overrides": json.dumps([marked("override")]),
        "versions": json.dumps({"numpy": marked("version")}),
        "input_hashes": json.dumps({marked("file"): "abc"}),
    }
    left_out = json.dumps({marked("left out"): marked("reason")})
    nodes = {
        "diagnostics": xr.Dataset({"problems": marked("problem"), "converged": False}),
        "catalog": xr.Dataset(coords={"event": [marked("event")]}, attrs={"left_out": left_out}),
    }
    cell = ResultCell({"seed": marked("label")}, "ok", xr.DataTree.from_dict(nodes))
    (image := tmp_path / "figure.png").write_bytes(b"PNG")
    answer = Answer(cell, marked("headline"), marked("table"))
    parsed = Parsed(
        page(xr.DataTree(xr.Dataset(attrs=attrs)), [answer], [(image, marked("title"))])
    )

    assert "b" not in parsed.tags
    places = "name", "override", "version", "file", "left out", "reason", "problem", "event"
    for place in (*places, "label", "headline", "table", "title"):
        assert any(marked(place) in text for text in parsed.texts), place
    assert {"NO", "data:image/png;base64,UE5H"} <= set(parsed.texts)
