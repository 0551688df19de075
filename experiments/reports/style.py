"""What all figures share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.figure import Figure

# Told apart with any kind of colour vision.
RED, BLUE, GREEN, ORANGE, PURPLE = "#c43c39", "#0072b2", "#009e73", "#e69f00", "#8e5ea2"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, "#56b4e9", "#555555")

_LETTERS_PER_INCH = 18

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
    """What a user can choose: how many `events` of a mock catalog get a corner plot."""

    events: int | None = None


@dataclass(frozen=True)
class Drawing:
    """A figure, with the name of its file, and the swept values that it is for."""

    name: str
    figure: Figure
    labels: tuple[tuple[str, str], ...] = ()


def new_figure(width: float, height: float) -> Figure:
    """A figure of this many inches, which needs no display and no global state."""
    return Figure((width, height), layout="constrained")


def plain(text: str) -> str:
    """A user's text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def caption(
    figure: Figure, title: str, labels: Iterable[tuple[str, str]], notes: Iterable[str]
) -> None:
    """Give a figure its title, the swept values, and any warnings."""
    swept = ", ".join(f"{key}={value}" for key, value in labels)
    figure.suptitle("\n".join(filter(None, [title, plain(swept)])), wrap=True)
    if text := " ".join(dict.fromkeys(notes)):
        lines = textwrap.fill(text, round(_LETTERS_PER_INCH * figure.get_figwidth()))
        figure.supxlabel(plain(lines), color=RED, fontsize=7)
