"""Rules that hold across the whole source, and that no linter checks."""

import ast
import re
import sys
from collections import Counter, defaultdict
from dataclasses import fields, is_dataclass
from inspect import isabstract

from experiments.config import Config
from experiments.models.kernels import Kernel
from experiments.studies.declarations import built_in_studies
from orchestrator.keys import _type_in_key
from tests.golden.running import task_types
from tests.support import ROOT

SCIENCE = ("catalogs", "correlation", "models", "pe", "population", "sampling", "simulation")
PACKAGES = ("experiments", "gwsweep", "orchestrator", "storage")


def modules(*folders):
    for folder in folders:
        for path in sorted((ROOT / folder).rglob("*.py")):
            yield path.relative_to(ROOT), ast.parse(path.read_text())


def test_no_two_classes_share_a_name():
    nodes = [node for _, tree in modules(*PACKAGES) for node in tree.body]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_science_packages_name_no_config_key_in_their_errors():
    groups = "|".join(field.name for field in fields(Config))
    key = re.compile(rf"(?<![\w.])({groups})(\.[a-z_]+|=)")
    found = [
        f"{path}: {node.value}"
        for path, tree in modules(*(f"experiments/{package}" for package in SCIENCE))
        for statement in ast.walk(tree)
        if isinstance(statement, ast.Raise | ast.Return)
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and key.search(str(node.value))
    ]
    assert found == []


def test_classes_that_could_be_mistaken_for_each_other_in_a_key_have_a_kind():
    task_types()
    alike = defaultdict(set)
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("experiments.") else ():
            if isinstance(value, type) and is_dataclass(value) and value.__module__ == name:
                # A kernel is made from its component where it is needed, and is in no config.
                hidden = isabstract(value) or issubclass(value, Kernel) or value.__name__[0] == "_"
                if value.__dataclass_params__.frozen and not hidden:
                    names = frozenset(field.name for field in fields(value) if field.compare)
                    alike[_type_in_key(value), names].add(value.__name__)
    shared = [sorted(names) for names in alike.values() if len(names) > 1]
    assert not shared, shared


def test_each_study_is_a_folder_with_a_config_and_every_task_has_an_estimate():
    for name in built_in_studies():
        for path in (f"conf/study/{name}.yaml", f"experiments/studies/{name}/study.py"):
            assert (ROOT / path).is_file()
    assert [name for name, each in task_types().items() if each.estimate is None] == ["gather"]
