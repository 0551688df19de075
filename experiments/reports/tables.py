"""Tables as plain text, for the terminal and the report."""

from collections.abc import Collection, Mapping, Sequence
from io import StringIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

# Wide enough that no cell is ever wrapped or cut short.
_PAGE_WIDTH = 100_000


def text_table(rows: Sequence[Mapping[str, str]], left: Collection[str] = ()) -> str:
    """Lay out rows of text in aligned columns, under one line of headings.

    Parameters
    ----------
    rows
        Each row's cells by heading, already formatted. A cell that a row lacks stays blank.
    left
        The headings of the columns that are aligned to the left, such as names. The others are
        aligned to the right, as suits numbers.

    Returns
    -------
    str
        The lines, without colours or trailing spaces.

    Examples
    --------
    >>> print(text_table([{"name": "alpha", "median": "3.4"}], left=["name"]))
    name   median
    alpha     3.4
    """
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    table = Table(box=None, pad_edge=False)
    # `Text` keeps brackets, as in "E [bit]", from being read as markup.
    for heading in headings:
        table.add_column(Text(heading), justify="left" if heading in left else "right")
    for row in rows:
        table.add_row(*(Text(row.get(heading, "")) for heading in headings))
    output = StringIO()
    Console(file=output, width=_PAGE_WIDTH, force_terminal=False, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())
