"""`data.run`: the mock catalog of a stored run, as the data of another command."""

from dataclasses import dataclass, field

import xarray as xr

from experiments.catalogs import Rule
from experiments.config import Config
from experiments.errors import InputError
from experiments.population import Model
from experiments.simulation.sources import Point
from experiments.simulation.true_parameters import truth_for
from experiments.studies.common.mocks.tasks import EVENTS, INJECTIONS
from orchestrator import Cost, Task, TaskType
from storage import Commit, Store
from storage.runs import find_run


@dataclass(frozen=True)
class StoredResult:
    """The result of one task in a store.

    Attributes
    ----------
    store
        Where the store is, which is in no key.
    key, attempt
        What tells the result from every other.
    """

    store: str = field(compare=False)
    key: str
    attempt: str

    def open(self) -> xr.DataTree:
        """Open the result lazily."""
        store = Store(self.store)
        commit = store.find(self.key)
        if commit is None or commit.attempt != self.attempt:
            raise InputError(f"the mock catalog in {self.store} has been removed or damaged")
        return store.open(commit)


def _copy(result: StoredResult) -> xr.DataTree:
    return result.open().load()


def _copy_cost(result: StoredResult) -> Cost:
    tree = result.open()
    facts: dict[str, float]
    if "events" in tree.children:
        count = tree["events"].sizes["event"]
        facts = {"events": count, "rows": count * tree["events"].sizes["draw"]}
    else:
        facts = {"rows": tree["injections"].sizes["injection"]}
    return Cost(1 + 1e-8 * tree.nbytes, tree.nbytes, facts=facts)


STORED_MOCK = TaskType("stored_mock", 1, _copy, estimate=_copy_cost)


@dataclass(frozen=True)
class StoredPlan:
    """A mock catalog that a store already holds.

    Attributes
    ----------
    events, injections
        The tasks that copy its two parts into this command's store.
    rule
        The cut that found both.
    truth
        The catalog's `truth` node.
    """

    events: Task
    injections: Task
    rule: Rule
    truth: xr.Dataset

    @classmethod
    def of(cls, config: Config) -> StoredPlan:
        """Find the catalog that `data.run` and `data.injections_run` name.

        Raises
        ------
        InputError
            If a run has no such part or several, or the two were not selected alike.
        """
        data = config.data
        if data.run is None:
            raise InputError("data.injections_run needs data.run, the run that has the events")
        if data.events or data.injections:
            raise InputError("data.run gives both events and injections, so name no files")
        store = Store(data.store or config.store)
        events = _only_result(store, "data.run", data.run, EVENTS)
        key = "data.run" if data.injections_run is None else "data.injections_run"
        injections = _only_result(store, key, data.injections_run or data.run, INJECTIONS)
        catalog = events.open()
        ours, theirs = (tree["selection"].to_dataset() for tree in (catalog, injections.open()))
        for name, variable in ours.items():
            if (own := variable.values.item()) != (other := theirs[name].values.item()):
                raise InputError(
                    f"the events and the injections were not selected alike, which would bias the "
                    f"population. The {variable.attrs['long_name']}: {own} and {other}"
                )
        rule = Rule(min_snr=float(ours["threshold"]) or None)
        truth = catalog["truth"].to_dataset()
        return cls(STORED_MOCK(events), STORED_MOCK(injections), rule, truth)

    def true_point(self, model: Model) -> Point | None:
        """Give the true values of a model's parameters, or None if the truth lacks any of them."""
        truth = truth_for(model, self.truth)
        described = {name for name in truth if "meaning" in truth[name].attrs}
        if described != model.parameters.keys():
            return None
        return {name: truth[name].values.tolist() for name in model.parameters}


def _only_result(store: Store, key: str, run: str, task_type: TaskType) -> StoredResult:
    """Find the one result of a type of task from which a run was computed."""
    found: list[Commit] = []
    layer = [find_run(store, run)]
    seen: set[str] = set()
    while layer and not found:
        inputs = {each for commit in layer for each in commit.inputs} - seen
        seen |= inputs
        layer = [commit for each in sorted(inputs) if (commit := store.read_commit(each))]
        found = [commit for commit in layer if commit.about.get("task") == task_type.name]
    what = f"mock {task_type.name}"
    if len(found) > 1:
        raise InputError(
            f"{key}={run} has {len(found)} sets of {what}. Repeat the command of one cell without "
            "-m and with a name of its own, which computes nothing again, and give that name"
        )
    if not found:
        advice = ""
        if task_type is INJECTIONS:
            advice = "; name a run of study=injections as data.injections_run"
        raise InputError(f"{key}={run} has no {what}{advice}")
    result = StoredResult(str(store.root), found[0].key, found[0].attempt)
    if "selection" not in result.open().children:
        raise InputError(
            f"{key}={run} is from an earlier release, which did not record how it selected its "
            "sources; repeat its command"
        )
    return result
