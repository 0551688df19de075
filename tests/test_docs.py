"""The docs' links, and the code that they show."""

import re

import jax
import numpy as np
import pytest

from tests.support import RANGES, ROOT, TRUTH, event_arrays, injection_arrays, write_hdf5

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_a_target():
    for page in PAGES:
        for name, anchor in re.findall(r"]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_notebook_blocks_run(small_catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_hdf5("events.h5", event_arrays(small_catalog[0]))
    write_hdf5("injections.h5", injection_arrays(small_catalog[1]))
    point = {name: float(value) for name, value in TRUTH.items()}
    names = {"points": point, "point": point, "entries": point | {"alpha": RANGES["alpha"]}}
    before = jax.config.jax_enable_x64
    try:
        for block in code_of("inference.md"):
            exec(block, names)
    finally:
        jax.config.update("jax_enable_x64", before)
    assert names["tree"]["diagnostics"]["converged"]
    assert float(names["value"]) == pytest.approx(names["estimate"].ln_likelihood[0], rel=1e-5)


def test_the_samplers_block_gives_the_gaussians_integral():
    names = {}
    exec(code_of("samplers.md")[0], names)
    assert not names["result"].problems
    assert names["result"].ln_evidence == pytest.approx(1.5 * np.log(2 * np.pi * 0.05**2), abs=0.03)
