"""Runs: the named result trees that commands leave in a store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from storage.commits import Commit
from storage.errors import StoreError
from storage.files import encode, records_in
from storage.store import Store, now

_COLUMNS = ["name", "id", "finished", "cells", "failed", "unconverged", "overrides", "config"]
_ID_LENGTH = 12


def record_run(store: Store, commit: Commit, name: str, about: dict[str, Any]) -> None:
    """List the tree of a `commit` as the latest run of a `store`, with its `name` and `about`."""
    record = {"name": name, "key": commit.key, "finished": now(), **about}
    store.files.replace(f"runs/{commit.key}", encode(record))


def run_id(key: str) -> str:
    """What users call a run by, beside its name."""
    return key[:_ID_LENGTH]


def _holds(config: Any, key: str, value: Any) -> bool:
    for part in key.split("."):
        config = config.get(part, {}) if isinstance(config, dict) else {}
    return bool(config == value) or (isinstance(config, dict) and value in config.get("swept", []))


def _records(store: Store) -> list[dict[str, Any]]:
    records = records_in(store.files, "runs")
    with_ids = (record | {"id": run_id(record["key"])} for record in records)
    return sorted(with_ids, key=lambda record: record["finished"])


def list_runs(store: str | Path) -> pd.DataFrame:
    """A table of the store's runs and their configs, oldest first."""
    table = pd.DataFrame(_records(Store(store)), columns=_COLUMNS)
    return table.assign(finished=pd.to_datetime(table["finished"], utc=True))


def open_results(
    store: str | Path, name: str | None = None, config: Mapping[str, Any] | None = None
) -> xr.DataTree:
    """Open a run lazily.

    Parameters
    ----------
    store
        The store's folder or URL.
    name
        The run's name or id. The default is the latest run, and of several with one name the latest
        is opened.
    config
        Settings that the run must have, by their dotted keys. A swept key matches each of its
        values.

    Returns
    -------
    xarray.DataTree
        The run. docs/results.md describes its nodes.

    Raises
    ------
    StoreError
        If there is no such run, or it is damaged.
    """
    opened = Store(store)
    tree = opened.open(find_run(opened, name, config), cache=True)
    return tree if isinstance(tree, xr.DataTree) else xr.DataTree(tree)


def report_folder(run: Commit) -> str:
    """Where in its store the figures of a run belong."""
    return f"reports/{run_id(run.key)}"


def find_run(store: Store, name: str | None, config: Mapping[str, Any] | None = None) -> Commit:
    """Find the commit of a run. The parameters are those of `open_results`."""
    records = _records(store)
    if not records:
        raise StoreError(f"{store.root} holds no finished run")
    matches = [record for record in records if name in (None, record["name"], record["id"])]
    if not matches:
        names = ", ".join(dict.fromkeys(record["name"] for record in records))
        raise StoreError(f"{store.root} has no run named {name!r}; it has {names}")
    for key, value in (config or {}).items():
        if not (matches := [record for record in matches if _holds(record["config"], key, value)]):
            raise StoreError(f"{store.root} has no such run with {key}={value!r}")
    key = matches[-1]["key"]
    if (commit := store.find(key)) is None:
        raise StoreError(
            f"run {matches[-1]['name']} in {store.root} has missing or truncated files; "
            f"repeat its command to rebuild it. Whatever is left of its tree is in tasks/{key}"
        )
    return commit
