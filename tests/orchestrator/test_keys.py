from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from orchestrator import InputFile
from tests.orchestrator.toy_tasks import STEP, Step


def test_keys_are_stable_across_releases():
    assert STEP(Step(1), STEP(Step(2))).key == "0caf2079c10f5404daaf13bbc0108635"


def test_everything_that_decides_a_result_changes_the_key():
    first, second = STEP(Step(1)), STEP(Step(2))
    tasks = [
        first,
        second,
        STEP(Step(1), second),
        STEP(Step(1), first, second),
        STEP(Step(1), second, first),
        replace(STEP, version=2)(Step(1)),
        replace(STEP, name="other")(Step(1)),
    ]
    assert len({task.key for task in tasks}) == len(tasks)


def test_spelling_and_unkeyed_fields_do_not():
    @dataclass(frozen=True)
    class Config:
        values: dict
        verbosity: int = field(compare=False)

    assert STEP(Config({"a": 1, "b": [2]}, 0)).key == STEP(Config({"b": (2.0,), "a": 1}, 9)).key


def test_a_file_counts_by_content(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("same")
    before = STEP(InputFile.at(tmp_path / "a")).key
    assert before == STEP(InputFile.at(tmp_path / "b")).key
    (tmp_path / "a").write_text("other")
    assert before != STEP(InputFile.at(tmp_path / "a")).key


def test_a_config_that_cannot_be_hashed_faithfully_is_refused():
    with pytest.raises(TypeError, match="ndarray"):
        _ = STEP(np.arange(3)).key
