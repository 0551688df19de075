"""Tables in text files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import numpy as np

from experiments.catalogs.files import open_text
from experiments.catalogs.names import name_in
from experiments.errors import InputError

#: What a column that names each row's event may be called, in order of preference.
EVENT_NAMES = ("event", "name", "event_name", "commonname", "event_id")

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 200
#: The start of a comment. A spreadsheet's #DIV/0! or #N/A is a bad value, and not one.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")


@dataclass(frozen=True)
class Header:
    """The line of a text table that names its columns.

    Attributes
    ----------
    line
        Its number, counted from 1.
    separator
        What stands between its fields.
    fields, names
        Its fields as they are written, and in lower case.
    """

    line: int
    separator: str
    fields: list[str]
    names: list[str]

    @classmethod
    def find(cls, path: Path, is_header: Callable[[list[str]], bool]) -> "Header | None":
        """The first line that, under some separator, is the wanted header. No row is read."""
        with open_text(path) as file:
            lines = list(islice(file, _MOST_TITLE_LINES))
        for (number, line), separator in product(enumerate(lines, 1), _SEPARATORS):
            fields = next(_rows([line.lstrip("# ")], separator), [])
            names = [re.sub(r"[\s-]+", "_", name.lower()) for name in fields]
            if is_header(names):
                return cls(number, separator, fields, names)
        return None


@dataclass(frozen=True)
class TextTable:
    """The cells of a text table.

    Attributes
    ----------
    columns
        The cells of each column, by its name in lower case.
    repeated
        The names that more than one column has.
    lines
        The line of the file that each row is on.
    """

    columns: dict[str, Sequence[str]]
    repeated: frozenset[str]
    lines: Sequence[int]

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool]) -> "TextTable | None":
        """The table below the first line that, under some separator, is the wanted header."""
        if (header := Header.find(path, is_header)) is None:
            return None
        with open_text(path) as file:
            lines = list(islice(file, header.line, None))
        names = header.names
        width = len(header.names)
        numbered = list(enumerate(_rows(lines, header.separator), header.line + 1))
        events = {row[0] for _, row in numbered if row} if names[0] in EVENT_NAMES else None
        rows = []
        numbers = []
        for number, row in numbered:
            if not any(row) or row == header.fields or _is_comment(row, events):
                continue
            if any(row[width:]):
                raise InputError(f"line {number}: more values than {width} columns")
            rows.append(row[:width] + [""] * (width - len(row)))
            numbers.append(number)
        cells = list(zip(*rows, strict=True)) or [()] * width
        repeated = frozenset(name for name in names if names.count(name) > 1)
        return cls(dict(zip(names, cells, strict=True)), repeated, numbers)

    def cells(self, name: str) -> Sequence[str]:
        """A column, which must be the only one of its name."""
        if name in self.repeated:
            raise InputError(f"two columns are named {name}; remove one")
        return self.columns[name]

    def numbers(self, name: str, gaps: bool = False) -> np.ndarray:
        """A column as numbers. With `gaps`, an empty cell is NaN."""
        cells = self.cells(name)
        if gaps:
            cells = [cell or "nan" for cell in cells]
        # A count has no three decimals. Read as one, 10,000 injections would be 10.
        if (
            name in ("total", "total_generated")
            and cells
            and re.fullmatch(r"\d{1,3}[.,]\d{3}", cells[0])
        ):
            raise InputError(
                f"line {self.lines[0]}, {name}: write {cells[0]!r} without a separator of thousands"
            )
        try:
            return np.array(cells, float)
        except ValueError:
            pairs = zip(cells, self.lines, strict=True)
            return np.array([number_of(cell, f"line {line}, {name}") for cell, line in pairs])


def number_of(text: str, where: str) -> float:
    """A number with either decimal mark. One with separators of thousands is refused."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    try:
        return float({"true": 1, "false": 0}.get(plain.lower(), plain.replace(",", ".")))
    except ValueError:
        raise InputError(f"{where}: {text!r} is not a number") from None


def _is_comment(row: list[str], events: set[str] | None) -> bool:
    """`events` is the first column, if that names events: one of them may be called #9."""
    if not COMMENT.match(row[0]):
        return False
    if events is None or not re.match(r"#(\S|\s*\d+$)", row[0]):
        return True
    commented_out = row[0].lstrip("# ") in events or name_in(row[0])
    has_numbers = any(re.fullmatch(r"[-+\d.,eE]*\d", cell) for cell in row[1:])
    return bool(commented_out) or not has_numbers


def _rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [field.strip() for field in row]
    except csv.Error as error:
        raise InputError(f"it is not a CSV table: {error}") from error
