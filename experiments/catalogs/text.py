"""Tables in text files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from experiments.errors import InputError

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 200
#: The start of a comment. A spreadsheet's #DIV/0! or #N/A is a bad value, and not one.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")


@dataclass(frozen=True)
class TextTable:
    """The cells by their column's name in lower case, and the line that each row is on."""

    columns: dict[str, Sequence[str]]
    repeated: frozenset[str]
    lines: Sequence[int]

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], bool]) -> "TextTable | None":
        """The table below the first line that, under some separator, is the wanted header."""
        lines = path.read_text("utf-8-sig", "replace").splitlines()
        for (start, line), separator in product(enumerate(lines[:_MOST_TITLE_LINES]), _SEPARATORS):
            fields = next(_rows([line.lstrip("# ")], separator), [])
            if not is_header(header := [re.sub(r"[\s-]+", "_", name.lower()) for name in fields]):
                continue
            rows, numbers = [], []
            for number, row in enumerate(_rows(lines[start + 1 :], separator), start + 2):
                if any(row[len(header) :]):
                    raise InputError(f"line {number}: more values than {len(header)} columns")
                if any(row) and not COMMENT.match(row[0]) and row != fields:
                    rows.append(row[: len(header)] + [""] * (len(header) - len(row)))
                    numbers.append(number)
            cells = list(zip(*rows, strict=True)) or [()] * len(header)
            repeated = frozenset(name for name in header if header.count(name) > 1)
            return cls(dict(zip(header, cells, strict=True)), repeated, numbers)
        return None

    def cells(self, name: str) -> Sequence[str]:
        """A column, which must be the only one of its name."""
        if name in self.repeated:
            raise InputError(f"two columns are named {name}; remove one")
        return self.columns[name]

    def numbers(self, name: str) -> np.ndarray:
        """A column as numbers."""
        cells = self.cells(name)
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


def _rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [field.strip() for field in row]
    except csv.Error as error:
        raise InputError(f"it is not a CSV table: {error}") from error
