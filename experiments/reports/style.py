"""The colours, fonts and captions that all figures share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.figure import Figure

from experiments.reports.cells import SweptValues

# Mostly from the palette of Okabe and Ito, which is made for every kind of colour vision.
RED = "#c43c39"
BLUE = "#0072b2"
GREEN = "#009e73"
ORANGE = "#e69f00"
PURPLE = "#8e5ea2"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, "#56b4e9", "#555555")

# About this many fit at the font size of a figure's warnings.
_LETTERS_PER_INCH = 18

#: Matplotlib's settings while figures are drawn.
RC = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
}


@dataclass(frozen=True)
class Options:
    """What a user can choose about the figures.

    Attributes
    ----------
    events
        How many events of a mock catalog get a corner plot. None leaves that to the study.
    """

    events: int | None = None


@dataclass(frozen=True)
class Drawing:
    """A finished figure.

    Attributes
    ----------
    name
        The start of its files' names.
    figure
        The figure, with its caption.
    labels
        The swept values that it is for, which complete the files' names.
    """

    name: str
    figure: Figure
    labels: SweptValues = ()


def new_figure(width: float, height: float) -> Figure:
    """Make a figure of this many inches, which needs no display and no global state."""
    return Figure((width, height), layout="constrained")


def plain(text: str) -> str:
    """Escape a user's text, so that Matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def caption(
    figure: Figure, title: str, labels: Iterable[tuple[str, str]], notes: Iterable[str]
) -> None:
    """Write a figure's title above it, and its warnings below.

    Parameters
    ----------
    figure
        The figure, which is changed.
    title
        The first line.
    labels
        The swept keys and values, which make the second line.
    notes
        The warnings, as sentences.
    """
    swept = ", ".join(f"{key}={value}" for key, value in labels)
    figure.suptitle("\n".join(filter(None, [title, plain(swept)])), wrap=True)
    if text := " ".join(dict.fromkeys(notes)):
        lines = textwrap.fill(text, round(_LETTERS_PER_INCH * figure.get_figwidth()))
        figure.supxlabel(plain(lines), color=RED, fontsize=7)
