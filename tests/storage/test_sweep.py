import tracemalloc
from itertools import product

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from storage import Cell, Store, Sweep, trees


def tree_of(value, length=3):
    data = {"x": ("draw", value + np.arange(length) / 10), "n": value, "text": f"v{value}"}
    return xr.DataTree.from_dict({"node": xr.Dataset(data, {"draw": np.arange(length)})})


def gathered(folder, cells, nested=()):
    Sweep(cells, {"name": "run"}, nested).write(folder / "tree")
    return xr.open_datatree(folder / "tree", engine="zarr")


@settings(max_examples=10)
@given(
    st.permutations(range(6)), st.sets(st.integers(0, 5), max_size=3), st.sampled_from([2, 7, 99])
)
def test_every_cell_is_found_under_its_labels(tmp_path_factory, order, failed, chunk_values):
    labels = [{"cut": cut, "seed": seed} for cut, seed in product(["b", "a"], [5, 1, 3])]
    cells = [
        Cell(labels[i], "failed", None) if i in failed else Cell(labels[i], "ok", tree_of(i))
        for i in order
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "CHUNK_VALUES", chunk_values)
        node = gathered(tmp_path_factory.mktemp("sweep"), cells)["node"].to_dataset()
    for index, label in enumerate(labels):
        cell = node.sel(label)
        if index in failed:
            assert cell["status"] == "failed"
            assert cell["x"].isnull().all()
            assert cell["n"].isnull()
        else:
            assert (cell["status"], cell["n"], cell["text"]) == ("ok", index, f"v{index}")
            np.testing.assert_array_equal(cell["x"], tree_of(index)["node"]["x"])


def test_a_key_that_changes_shapes_gives_child_nodes(tmp_path):
    cells = [
        Cell({"seed": seed, "file": file}, "ok", tree_of(seed, len(file)))
        for seed, file in product([1, 2], ["../a", "b"])
    ]
    tree = gathered(tmp_path, cells)
    assert set(tree.children) == {"file=..%2Fa", "file=b"}
    assert tree["file=..%2Fa/node"]["x"].sizes == {"seed": 2, "draw": 4}


def test_a_key_named_like_a_variable_or_changing_attributes_gives_child_nodes(tmp_path):
    def cell(text, total):
        tree = tree_of(1)
        tree["node"].attrs["total"] = total
        return Cell({"text": text, "total": total}, "ok", tree)

    tree = gathered(tmp_path, [cell(*labels) for labels in product("ab", [5, 6])])
    assert tree["text=b/total=6/node"].attrs == {"total": 6}


def test_a_nested_key_keeps_its_failed_child(tmp_path):
    cells = [Cell({"model": "a"}, "ok", tree_of(1)), Cell({"model": "b"}, "failed", None)]
    tree = gathered(tmp_path, cells, nested=("model",))
    assert tree["model=a/node"]["n"] == 1
    assert tree["model=b/diagnostics"]["status"] == "failed"


def test_gathering_streams(tmp_path):
    store = Store(tmp_path / "store", create=True)
    big = xr.DataTree.from_dict({"node": xr.Dataset({"x": ("row", np.arange(2.0**20))})})
    commit = store.commit("key", big, {})
    cells = [Cell({"seed": seed}, "ok", store.open(commit)) for seed in range(12)]
    tracemalloc.start()
    tree = gathered(tmp_path, cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tree["node"]["x"].nbytes / 4
    np.testing.assert_array_equal(tree["node"]["x"].sel(seed=11), big["node"]["x"])
