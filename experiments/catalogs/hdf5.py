"""Readers of plain HDF5 tables in gwpopulation's column names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from experiments.catalogs.event_table import TIME_NAMES
from experiments.catalogs.tables import event_catalog, injection_set
from experiments.errors import InputError

_WEIGHT_NAMES = ("weight", "weights", "mixture_weight")


def read_events(path: str | Path, columns: Sequence[str]) -> xr.Dataset:
    """Read `(event, sample)` arrays at the root, or one group of 1-D arrays per event."""
    with _opened(path) as file:
        groups = {name: item for name, item in file.items() if isinstance(item, h5py.Group)}
        if groups and not {"prior", *columns} & _datasets(file).keys():
            return _events_from_groups(groups, columns)
        arrays = _read_columns(file, columns, dims=("event", "sample"))
        events, samples = arrays["prior"].shape
        names = _datasets(file).get("name")
        return event_catalog(
            {name: array.ravel() for name, array in arrays.items()},
            np.full(events, samples),
            None if names is None else [_text(name) for name in np.ravel(names[()])],
        )


def read_injections(path: str | Path, columns: Sequence[str]) -> xr.Dataset:
    """Read found injections, with `total_generated` and `analysis_time` (years)."""
    with _opened(path) as file:
        arrays = _read_columns(file, columns, dims=("injection",))
        found = _found_rows(file, arrays["prior"].size)
        return injection_set(
            {name: array[found] for name, array in arrays.items()},
            _read_scalar(file, "total_generated"),
            _read_scalar(file, "analysis_time"),
        )


def read_injection_times(path: str | Path) -> tuple[np.ndarray, np.ndarray, str]:
    """The GPS times of the found and the missed injections, and the file's note on them."""
    with _opened(path) as file:
        if (times := _times(file)) is None:
            raise InputError(
                f"the injections have no times ({', '.join(TIME_NAMES)}). Events and injections "
                "must be resampled together: resampling events alone would misstate the sensitivity"
            )
        datasets = _datasets(file)
        column = next((datasets[name] for name in TIME_NAMES if name in datasets), None)
        if column is None or times.shape != getattr(datasets.get("prior"), "shape", None):
            raise InputError(f"the times have shape {times.shape}, but each injection needs one")
        if times.size > _read_scalar(file, "total_generated"):
            raise InputError(f"total_generated is below the {times.size} injections listed")
        found = _found_rows(file, times.size)
        return times[found], times[~found], _text(column.attrs.get("note", ""))


def read_event_times(path: str | Path, events: Sequence[str]) -> np.ndarray:
    """Each event's GPS time, from a value per event or per sample in the events' file."""
    with _opened(path) as file:
        if (times := _times(file)) is not None:
            if times.shape[:1] != (len(events),):
                raise InputError(f"the times have shape {times.shape}, for {len(events)} events")
            return np.median(times.reshape(len(events), -1), axis=1)
        medians = []
        for event in events:
            if not isinstance(group := file.get(event), h5py.Group) or (
                (times := _times(group)) is None
            ):
                raise InputError(
                    f"event {event} has no time ({', '.join(TIME_NAMES)}); add one, or name a CSV "
                    "table of times as data.event_table"
                )
            medians.append(np.median(times))
        return np.array(medians)


def read_injection_values(path: str | Path, names: Sequence[str]) -> np.ndarray | None:
    """The first column with one of the names, at the found injections."""
    with _opened(path) as file:
        datasets = _datasets(file)
        if (values := _numbers(datasets, names)) is None:
            return None
        if values.shape != getattr(datasets.get("prior"), "shape", None):
            raise InputError(f"{names[0]} has shape {values.shape}, but each injection needs one")
        return values[_found_rows(file, values.size)]


def read_event_values(
    path: str | Path, events: Sequence[str], names: Sequence[str]
) -> np.ndarray | None:
    """The first entry with one of the names, if it has one value for each event."""
    with _opened(path) as file:
        if (values := _numbers(_entries(file), names)) is not None:
            return values if values.shape == (len(events),) else None
        groups = [file.get(event) for event in events]
        own = [_numbers(_entries(g), names) if isinstance(g, h5py.Group) else None for g in groups]
        singles = [values.item() for values in own if values is not None and values.size == 1]
        return np.array(singles) if len(singles) == len(events) else None


def _numbers(entries: Mapping[str, Any], names: Sequence[str]) -> np.ndarray | None:
    if not (name := next((name for name in names if name in entries), None)):
        return None
    if (values := np.asarray(entries[name])).dtype.kind not in "fiu":
        raise InputError(f"{name} holds {values.dtype} values, not real numbers")
    return values.astype(float)


def _times(group: h5py.Group) -> np.ndarray | None:
    times = _numbers(_entries(group), TIME_NAMES)
    if times is not None and not (times.size and np.isfinite(times).all()):
        raise InputError(f"the times in {group.name} must be finite GPS times in seconds")
    return times


def _found_rows(file: h5py.File, size: int) -> np.ndarray:
    if (column := _datasets(file).get("found")) is None:
        return np.ones(size, bool)
    found = column[()]
    if (
        column.shape != (size,)
        or column.dtype.kind not in "biuf"
        or not np.isin(found, (0, 1)).all()
    ):
        raise InputError(f"column found must hold true or false for each of the {size} injections")
    return found.astype(bool)


@contextmanager
def _opened(path: str | Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path} cannot be read as an HDF5 file: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _events_from_groups(groups: dict[str, h5py.Group], columns: Sequence[str]) -> xr.Dataset:
    events = []
    for name, group in groups.items():
        try:
            events.append(_read_columns(group, columns, dims=("sample",)))
        except InputError as error:
            raise InputError(f"event {name}: {error}") from error
    counts = [event["prior"].size for event in events]
    if any("weight" in event for event in events):
        for event, count in zip(events, counts, strict=True):
            event.setdefault("weight", np.ones(count))
    joined = {
        name: np.concatenate([event.pop(name) for event in events]) for name in list(events[0])
    }
    return event_catalog(joined, counts, list(groups))


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    """The group's datasets by lower-case name."""
    found: dict[str, h5py.Dataset] = {}
    for name, item in group.items():
        if isinstance(item, h5py.Dataset):
            if name.lower() in found:
                raise InputError(f"two columns are named {name!r} but for letter case; remove one")
            found[name.lower()] = item
    return found


def _read_columns(
    group: h5py.Group, columns: Sequence[str], dims: tuple[str, ...]
) -> dict[str, np.ndarray]:
    datasets = _datasets(group)
    if missing := [name for name in (*columns, "prior") if name not in datasets]:
        raise InputError(
            f"missing column {', '.join(missing)} (found: {', '.join(group) or 'nothing'})"
        )
    if "mass_1_source" in datasets and not np.array_equal(
        datasets["mass_1_source"], datasets.get("mass_1", ())
    ):
        raise InputError(
            "mass_1 differs from mass_1_source, so it seems to be in the detector frame. Store "
            "the source-frame mass as mass_1, and the prior as a density in it"
        )
    wanted = {name: datasets[name] for name in ("prior", *columns)}
    weights = [name for name in _WEIGHT_NAMES if name in datasets]
    if len(weights) > 1:
        raise InputError(f"columns {' and '.join(weights)} both hold weights; keep one")
    if weights:
        wanted["weight"] = datasets[weights[0]]
    for name, dataset in wanted.items():
        if dataset.dtype.kind not in "fiu":
            raise InputError(f"column {name} holds {dataset.dtype} values, not real numbers")
        if dataset.ndim != len(dims) or dataset.shape != wanted["prior"].shape:
            raise InputError(
                f"column {name} has shape {dataset.shape}, but all columns must share one shape "
                f"({', '.join(dims)}); prior has {wanted['prior'].shape}"
            )
    return {name: dataset.astype(float)[()] for name, dataset in wanted.items()}


def _entries(group: h5py.Group) -> dict[str, Any]:
    """The group's attributes and datasets by lower-case name."""
    return {key.lower(): value for key, value in group.attrs.items()} | _datasets(group)


def _read_scalar(file: h5py.File, name: str) -> float:
    entries = _entries(file)
    if name not in entries:
        raise InputError(f"{name} is missing; store it as a scalar dataset or a root attribute")
    value = np.asarray(entries[name])
    if value.size != 1 or value.dtype.kind not in "fiu":
        raise InputError(f"{name} must be one number, got {value}")
    return float(value.item())
