"""From the config to the files that a study reads, and the events that it takes from them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from glob import glob
from math import inf
from pathlib import Path

from experiments.catalogs import EventOptions, InjectionOptions, Rule
from experiments.catalogs.choice import OUTSIDE_RUNS, Candidate, EventChoice, suggestion
from experiments.catalogs.event_table import EventTable
from experiments.catalogs.folders import EventPath, event_paths, files_in
from experiments.catalogs.injections import open_injections
from experiments.catalogs.layouts import event_name
from experiments.catalogs.names import identity, name_in
from experiments.catalogs.options import LABELS
from experiments.catalogs.pe_priors import PePrior
from experiments.catalogs.selection import InjectionScope
from experiments.catalogs.source_parameters import Column, source_parameter
from experiments.config.data import DataConfig
from experiments.errors import InputError, require_at_least
from experiments.studies.common.files import tasks
from orchestrator import InputFile, Task

_HASHING_THREADS = 4
# The SNR that the LVK takes to stand for its searches' thresholds in O1 and O2.
_LVK_MIN_SNR = 10


@dataclass(frozen=True)
class FilePlan:
    """The tasks that give the `events` and the `injections`, and the `rule` that selects both."""

    events: Task
    injections: Task
    rule: Rule

    @classmethod
    def of(cls, data: DataConfig, columns: tuple[Column, ...], cosmology: str) -> FilePlan:
        """Find the files, and check all that can be checked without reading their samples.

        Parameters
        ----------
        data
            The settings under `data`.
        columns, cosmology
            The model's source parameters, and the name of its cosmology.

        Raises
        ------
        InputError
            If a file is missing, or the settings contradict each other.
        """
        if data.listed and data.events is None and data.folder is None:
            raise InputError("data.folder is missing: it holds the files of the release")
        if data.events is None or data.injections is None:
            missing = "data.events" if data.events is None else "data.injections"
            raise InputError(f"{missing} is missing: a fit needs both events and injections")
        require_at_least("data", data, max_samples=2)
        paths = _matches("data.events", data.events)
        rule = Rule(data.max_far, data.min_snr)
        columns = tuple(sorted(columns, key=lambda column: source_parameter(column).name))
        options = InjectionOptions(rule, cosmology, data.total_generated, data.analysis_time)
        source = tasks.InjectionFileSettings(_injection_file(data.injections), columns, options)
        table = tasks.input_file("data.event_table", data.event_table) if data.event_table else None
        with open_injections(source.file.path, options) as injections:
            choice = _choice(data, rule, injections.scope())

        given = Path(data.events).expanduser()
        if not given.is_file():
            taken = {file.path.resolve() for file in (source.file, table) if file}
            paths = [path for path in paths if path.resolve() not in taken]
        if given.is_dir():
            files, others = event_paths(paths)
        else:
            files = list(map(EventPath.of, paths))
            others = {}
        files, choosing = _chosen_files(data, files, others, choice, table)
        _check_pe_settings(data, files)
        whole = _is_whole(files, choosing)
        read = partial(_reading, data, columns=columns, cosmology=cosmology, whole=whole)
        # Each file is hashed the first time, and a release's are gigabytes.
        with ThreadPoolExecutor(_HASHING_THREADS) as threads:
            reads = list(threads.map(read, files))
        events = reads[0] if whole else tasks.CHOOSE_EVENTS(choosing, catalogs=reads)
        return cls(events, tasks.READ_INJECTIONS(source), rule)


def _matches(key: str, pattern: str) -> list[Path]:
    """A file, the files in a folder, or those that a glob matches."""
    if (path := Path(pattern).expanduser()).is_dir():
        found = files_in(path)
    elif path.exists() or not set(pattern) & set("*?["):
        tasks.input_file(key, pattern)
        return [path]
    else:
        found = list(map(Path, glob(str(path), recursive=True)))  # noqa: PTH207
    if not (found := sorted(each for each in found if not each.is_dir())):
        raise InputError(f"{key}: there is no file in {pattern}")
    return found


def _injection_file(pattern: str) -> InputFile:
    paths = _matches("data.injections", pattern)
    if Path(pattern).expanduser().is_dir():
        paths = [file.path for file in event_paths(paths)[0]] or paths
    if len(paths) > 1:
        raise InputError(f"data.injections matches both {paths[0]} and {paths[1]}; name one")
    return tasks.input_file("data.injections", str(paths[0]))


def _choice(data: DataConfig, rule: Rule, scope: InjectionScope) -> EventChoice:
    early_min_snr = None
    if data.max_far is not None and data.min_snr is not None:
        is_presets = bool(data.listed) and data.min_snr == _LVK_MIN_SNR
        if scope.snr_until is None and not is_presets:
            raise InputError(
                "data.min_snr applies only where no FAR is recorded, but every injection has one; "
                "remove it, or remove data.max_far to cut on the SNR"
            )
        if scope.release and data.min_snr > _LVK_MIN_SNR:
            early_min_snr = data.min_snr
    if data.listed_far is not None and not data.listed:
        raise InputError("data.listed_far is the FAR that data.listed was chosen by; set both")
    if data.listed_far is not None:
        stricter = (data.max_far or inf) < data.listed_far
        if data.max_far == data.listed_far:
            # The list is the outcome of this cut, made on FARs that were not yet rounded.
            rule = Rule()
        elif not (stricter and data.event_table):
            raise InputError(
                f"the listed events are those with a FAR below {data.listed_far:g}, and injections "
                "must be cut alike. A lower data.max_far needs their FARs as data.event_table"
            )
    lists = data.listed, data.include, data.exclude
    listed, include, exclude = (tuple(sorted(set(names))) for names in lists)
    return EventChoice(rule, scope, listed, include, exclude, early_min_snr=early_min_snr)


def _chosen_files(
    data: DataConfig,
    files: list[EventPath],
    others: dict[str, str],
    choice: EventChoice,
    table_file: InputFile | None,
) -> tuple[list[EventPath], tasks.Choosing]:
    """The files to read, in the order of their events, and how to choose among those events."""
    table = EventTable(table_file.path) if table_file else None
    if len(files) > 1 and (choice.listed or (table and choice.rule)):
        strays = [file for file in files if _is_stray(file, choice, table)]
        files = [file for file in files if file not in strays]
        if not choice.listed:
            others |= {file.path.name: "not a file of events" for file in strays}
    if not files:
        raise InputError(f"data.events: there is no event's file in {data.events}")
    if len(files) == 1 and files[0].error:
        raise files[0].error
    files = sorted(files, key=lambda file: identity(event_name(file.path)))
    owners = [(file, name) for file in files for name in file.contents.events or ()]
    candidates = [Candidate(name, unread=bool(file.contents.records)) for file, name in owners]
    statistic = "snr" if choice.rule.max_far is None else "far"
    if choice.rule and any(statistic in file.contents.records for file in files):
        choice = replace(choice, has_statistic=True)
    complete = all(file.contents.events is not None for file in files)
    used: dict[str, EventPath] = {}
    for (file, _), event in zip(
        owners, choice.apply(candidates, table, complete).events, strict=True
    ):
        # Without a line in the table, the time is only the name's, and the file may have another.
        undecided = event.reason == OUTSIDE_RUNS and not (table and table.find(event.name))
        if event.reason and not undecided:
            continue
        if file.error:
            raise file.error
        if (first := used.setdefault(identity(event.name), file)) is not file:
            raise InputError(
                f"{event.name} has two files, {first.path} and {file.path}; remove one, or give "
                "data.events a glob such as '*nocosmo.h5'"
            )
    needed = {file.path for file in used.values()}
    needed |= {file.path for file in files if file.contents.events is None}
    skipped = sorted({name for file, name in owners if file.path not in needed})
    choosing = tasks.Choosing(
        choice, table_file, tuple(skipped), others, tuple(data.labels), bool(data.unknown_prior)
    )
    return [file for file in files if file.path in needed], choosing


def _is_stray(file: EventPath, choice: EventChoice, table: EventTable | None) -> bool:
    """Whether neither a file's content nor its name suggests an event."""
    name = event_name(file.path)
    if name_in(name) or Candidate(name).is_among(
        [*choice.listed, *choice.include, *choice.exclude]
    ):
        return False
    if table and table.find(name):
        return False
    # Under a list the file is left out either way, so it is not worth reading.
    return file.contents.layout == "unknown" if choice.listed else not file.holds_events()


def _is_whole(files: list[EventPath], choosing: tasks.Choosing) -> bool:
    """Whether one plain table is the catalog as it stands, so that it need not be copied."""
    choice = choosing.choice
    contents = files[0].contents
    if len(files) > 1 or contents.layout == "pe" or choosing.table or choosing.skipped:
        return False
    if choosing.other_files or choice.listed or choice.include or choice.exclude:
        return False
    return not (choice.scope.spans or (choice.rule and contents.records))


def _check_pe_settings(data: DataConfig, files: list[EventPath]) -> None:
    results = [event_name(file.path) for file in files if file.contents.layout == "pe"]
    for key in ("labels", "unknown_prior", "label_of", "prior_of"):
        if getattr(data, key) and not results:
            raise InputError(
                f"data.{key} applies to PE results, but data.events has only plain tables, with "
                "one set of samples and a prior column"
            )
    for key, overrides in (("label_of", data.label_of), ("prior_of", data.prior_of)):
        seen: dict[str, str] = {}
        for name in overrides:
            if identity(name) not in map(identity, results):
                raise InputError(
                    f"data.{key}.{name} is not among the PE results in use; "
                    f"{suggestion(name, results)}"
                )
            if (first := seen.setdefault(identity(name), name)) != name:
                raise InputError(f"data.{key} has one event twice, as {first} and {name}")


def _reading(
    data: DataConfig, file: EventPath, columns: tuple[Column, ...], cosmology: str, whole: bool
) -> Task:
    def own(overrides: dict[str, str]) -> str | None:
        return {identity(k): v for k, v in overrides.items()}.get(identity(event_name(file.path)))

    options = EventOptions(cosmology, max_samples=data.max_samples)
    if file.contents.layout == "pe":
        texts = own(data.prior_of), data.unknown_prior
        prior, unknown = (PePrior.parse(text) if text else None for text in texts)
        labels = tuple(data.labels or LABELS)
        label = own(data.label_of)
        options = EventOptions(cosmology, labels, label, prior, unknown, data.max_samples)
    name = "" if file.contents.layout == "stack" else file.path.name
    source = tasks.input_file("data.events", str(file.path))
    return tasks.READ_EVENTS(tasks.EventFile(source, name, columns, options, whole))
