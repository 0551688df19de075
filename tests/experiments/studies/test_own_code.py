"""Whatever of a user's own code changes a result changes its key, and nothing else does."""

import asyncio
import importlib
import pickle
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from experiments.config import Config
from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.studies.common.models import build_model
from experiments.studies.fit.tasks import FIT
from experiments.studies.loading import load_study
from orchestrator.keys import content_key
from orchestrator.own_code import Importer, OwnCode, OwnCodeError

TILTS = {"cos_tilt_1": np.array([0.5])}
#: Ways in which a model can come by the number 2, which is in the file that goes with each.
IMPORTS = {
    "at the top": ("import helper\ndef slope(): return helper.SLOPE", "helper.py"),
    "through another": ("from middle import SLOPE\ndef slope(): return SLOPE", "helper.py"),
    "in a function": ("def slope():\n from middle import SLOPE\n return SLOPE", "helper.py"),
    "of a package": ("def slope():\n from pack import outer\n return outer.get()", "pack/inner.py"),
    "of a plain folder": ("def slope():\n import a.b.c\n return a.b.c.SLOPE", "a/b/c.py"),
    "by a computed name": (
        "import importlib\nhelper = importlib.import_module('hel' + 'per')\n"
        "def slope(): return helper.SLOPE",
        "helper.py",
    ),
    "by name in a function": (
        "import importlib\ndef slope(): return importlib.import_module('helper').SLOPE",
        "helper.py",
    ),
    "from an added folder": (
        "import sys\nsys.path.append('library')\ndef slope():\n import far\n return far.SLOPE",
        "library/far.py",
    ),
}
DENSITY = "\ndef ln_p(samples, point): return slope() * samples['cos_tilt_1']\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def enter(folder, monkeypatch):
    """As `python -m experiments` starts."""
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    files = dict.fromkeys(("helper.py", "pack/inner.py", "a/b/c.py", "library/far.py"), "SLOPE = 2")
    files |= {"middle.py": "from helper import SLOPE", "pack/__init__.py": "", "unused.py": ""}
    files["pack/outer.py"] = "def get():\n from . import inner\n return inner.SLOPE"
    files["mine.py"] = IMPORTS["in a function"][0] + DENSITY
    write(tmp_path / "here", files)
    enter(tmp_path / "here", monkeypatch)
    return tmp_path / "here"


def model_of(function):
    entry = {"kind": "python", "function": function, "columns": ["cos_tilt_1"], "parameters": []}
    return build_model(ModelConfig({"tilt": entry}))


def slope_of(model):
    return model.components[0].function(TILTS, {})[0] / 0.5


@pytest.mark.parametrize("function", ["mine.py:ln_p", "mine:ln_p"])
@pytest.mark.parametrize("way", IMPORTS)
def test_a_models_key_and_numbers_follow_what_it_imports(folder, monkeypatch, way, function):
    text, imported = IMPORTS[way]
    write(folder, {"mine.py": text + DENSITY})
    before = model_of(function)

    copy = shutil.copytree(folder, folder.with_name("moved"))
    write(copy, {"unused.py": "SLOPE = 7"})
    enter(copy, monkeypatch)
    assert content_key(model_of(function)) == content_key(before)

    # The size stays, and within a second so does the time, by which Python judges its bytecode.
    write(copy, {imported: "SLOPE = 3"})
    after = model_of(function)
    assert content_key(after) != content_key(before)
    assert [slope_of(model) for model in (before, after, before)] == [2, 3, 2]


def test_a_key_does_not_depend_on_what_has_been_imported_before(folder, monkeypatch):
    write(folder, {"other.py": "import unused\n" + IMPORTS["at the top"][0] + DENSITY})
    write(folder, {"mine.py": IMPORTS["by a computed name"][0] + DENSITY})
    model_of("other.py:ln_p")
    monkeypatch.setitem(sys.modules, "helper", None)
    del sys.modules["helper"]
    imported = importlib.import_module("helper")
    assert [source.name for source in OwnCode.read("mine").sources] == ["helper", "mine"]
    assert sys.modules["helper"] is imported


def test_files_in_two_folders_each_get_the_module_beside_them(folder):
    for slope in (5, 6):
        text = IMPORTS["by name in a function"][0] + DENSITY
        write(folder / str(slope), {"mine.py": text, "helper.py": f"SLOPE = {slope}"})
    models = [model_of(f"{slope}/mine.py:ln_p") for slope in (5, 6)]
    assert [slope_of(model) for model in models] == [5, 6]


def test_an_editable_package_is_own_and_an_installed_one_is_not(folder, tmp_path, monkeypatch):
    record = "installed/__init__.py,,\n"
    write(
        tmp_path / "target", {"installed/__init__.py": "", "installed-1.dist-info/RECORD": record}
    )
    write(tmp_path / "src", {"edited/__init__.py": "", "edited.egg-info/SOURCES.txt": ""})
    for place in ("target", "src"):
        monkeypatch.syspath_prepend(tmp_path / place)
    write(folder, {"mine.py": "import edited, installed, json, numpy, experiments.errors"})
    assert [source.name for source in OwnCode.read("mine").sources] == ["edited", "mine"]
    del sys.modules["installed"]


def test_a_name_computed_in_a_function_is_keyed_or_refused(folder):
    write(folder, {"mine.py": "def get(name): return __import__(name)"})
    write(folder, {"hidden.py": "def get(name): exec('import ' + name)"})
    before = OwnCode.read("mine.py")
    write(folder, {"helper.py": "SLOPE = 3"})
    assert OwnCode.read("mine.py") != before
    assert before.load().get("helper").SLOPE == 2
    with pytest.raises(OwnCodeError, match="add `import helper`"):
        OwnCode.read("hidden.py").load().get("helper")


@pytest.mark.parametrize(
    "reading", ["np.loadtxt('slope.txt')", "Path(__file__).with_name('slope.txt').read_text()"]
)
def test_a_table_that_a_module_reads_is_part_of_the_key(folder, reading):
    helper = f"from pathlib import Path\nimport numpy as np\nSLOPE = float({reading})"
    write(folder, {"mine.py": IMPORTS["at the top"][0] + DENSITY, "helper.py": helper})
    models = []
    for slope in "45":
        write(folder, {"slope.txt": slope})
        models.append(model_of("mine.py:ln_p"))
    assert content_key(models[0]) != content_key(models[1])
    assert list(map(slope_of, models)) == [4, 5]
    with pytest.raises(OSError, match="changed while the command was running"):
        Importer(models[0].components[0].function.code).load()


def test_a_process_without_the_files_runs_the_code_in_the_key(folder, tmp_path):
    definition = model_of("mine:ln_p").components[0].function
    write(folder, {"helper.py": "SLOPE = 3"})
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).load().slope())"
    for place in (folder, tmp_path):
        done = subprocess.run(
            [sys.executable, "-c", script],
            input=pickle.dumps(definition.code),
            cwd=place,
            capture_output=True,
        )
        assert done.stdout == b"2\n", done.stderr


def test_mistakes_name_the_key_and_the_cause(folder):
    write(folder, {"broken.py": "import helper, not_there"})
    for function, message in [
        ("broken.py:f", "components.tilt: function: running broken.py .* 'not_there'"),
        ("absent.py:f", "No such file"),
        ("absent:f", "No module named 'absent'"),
        ("mine:ln_q", "mine defines no function or class ln_q"),
    ]:
        with pytest.raises(InputError, match=message):
            model_of(function)
    assert "helper" not in sys.modules


STUDY = """
    import functools, jax, numpy as np
    from orchestrator import TaskType
    import helper

    class Scaled:
        def __init__(self, scale): self.scale = np.full(3, scale)
        def __call__(self, config): return helper.scaled(config, self.scale)

    def closure(scale):
        return lambda config: helper.scaled(config, scale)

    async def run(config, runner):
        scale = config.params["scale"]
        return TaskType("mine", 1, {function})(0)
"""
HELPER = "def scaled(config, scale=1): return 2 * scale\n"


def key_of(path="study.py", **params):
    study = load_study(path)
    return asyncio.run(study.run(study.plan(Config(params=params)), None)).key


@pytest.mark.parametrize(
    "function",
    [
        "functools.partial(helper.scaled, scale=scale)",
        "functools.partial(np.full, fill_value=scale)",
        "jax.jit(closure(scale))",
        "functools.partial(jax.jit(helper.scaled), scale={scale})",
        "Scaled(scale)",
        "Scaled(scale).__call__",
        "closure(scale)",
        "[helper.scaled, np.sin][scale - 1]",
        "[lambda _: 1, lambda _: 2][scale - 1]",
    ],
)
def test_any_kind_of_task_function_is_keyed_by_its_code_and_its_values(folder, function):
    text = STUDY.format(function=function)
    write(folder, {"study.py": text, "helper.py": HELPER})
    keys = [key_of(scale=1), key_of(scale=2)]
    shutil.copytree(folder, folder.with_name("moved"))
    assert key_of("../moved/study.py", scale=1) == keys[0]
    write(folder, {"study.py": text + "\n"})
    keys.append(key_of(scale=1))
    write(folder, {"helper.py": HELPER.replace("2", "3")})
    keys.append(key_of(scale=1))
    assert len(set(keys)) == 4


def test_a_built_in_task_is_shared_unless_its_config_holds_an_own_class(folder):
    study = """
        from experiments.studies.fit.tasks import FIT
        from helper import Sampler

        async def run(config, runner):
            return FIT([Sampler()] if config.params["own"] else [])
    """
    sampler = "import dataclasses\n@dataclasses.dataclass\nclass Sampler: steps = 2"
    write(folder, {"study.py": study, "helper.py": sampler})
    before = key_of(own=True)
    write(folder, {"helper.py": sampler.replace("2", "3")})
    assert key_of(own=True) != before
    assert key_of(own=False) == FIT([]).key
