"""The names of events and of observing runs, and the times that they imply."""

import re
from datetime import UTC, datetime

import numpy as np

#: The GPS span of each observing run.
RUNS = {
    "O1": (1126051217, 1137254417),
    "O2": (1164556817, 1187733618),
    "O3": (1238166018, 1269363618),
    "O4a": (1368975618, 1389456018),
    "O4b": (1396796418, 1422118818),
}
#: The spans of unbroken observing: the runs, with O3 in its two halves.
PERIODS = {name: span for name, span in RUNS.items() if name != "O3"} | {
    "O3a": (1238166018, 1253977218),
    "O3b": (1256655618, 1269363618),
}

# The events that go by their date alone. GW190521 is not GW190521_074359.
_SHORT = {
    "GW150914": "095045",
    "GW151012": "095443",
    "GW151226": "033853",
    "GW170104": "101158",
    "GW170608": "020116",
    "GW170729": "185629",
    "GW170809": "082821",
    "GW170814": "103043",
    "GW170817": "124104",
    "GW170818": "022509",
    "GW170823": "131358",
    "GW190412": "053044",
    "GW190425": "081805",
    "GW190521": "030229",
    "GW190814": "211039",
}
_NAME = re.compile(r"GW\d{6}(?:_\d{6})?(?!\d)", re.IGNORECASE)
_GPS_START = datetime(1980, 1, 6, tzinfo=UTC)
_LAST_LEAP = datetime(2017, 1, 1, tzinfo=UTC)


def name_in(text: str) -> str | None:
    """The event that a file's name mentions."""
    return found[0].upper() if (found := _NAME.search(text)) else None


def identity(name: str) -> str:
    """What all of an event's names have in common."""
    name = name.upper()
    return f"{name}_{_SHORT[name]}" if name in _SHORT else name


def time_in(name: str) -> float:
    """The GPS time that a name spells out, to a second; NaN if it has none."""
    try:
        moment = datetime.strptime(identity(name), "GW%y%m%d_%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return np.nan
    return (moment - _GPS_START).total_seconds() + 17 + (moment >= _LAST_LEAP)


def within(times: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Which GPS times lie in a span, its ends included."""
    return (times >= span[0]) & (times <= span[1])
