"""Plain-text tables."""

from experiments.reports.tables import text_table


def test_a_table_aligns_its_columns_and_keeps_its_text_as_it_is(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("FORCE_COLOR", "1")
    long = "word " * 60 + "end"
    rows = [
        {"": "alpha[0]", "E [bit]": "0.1"},
        {"": "[red]", "E [bit]": "-12.25 +- 1", "note": long},
    ]
    assert text_table(rows, left=["", "note"]).splitlines() == [
        "              E [bit]  note",
        "alpha[0]          0.1",
        f"[red]     -12.25 +- 1  {long}",
    ]
