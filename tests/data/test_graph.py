import contextlib
import copy
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgelift import EdgeliftError, load
from tests.pipeline.helpers import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    random = np.random.default_rng(0)
    rows = [(f"u{user}", f"i{item}") for user, item in random.integers(40, size=(600, 2))]
    vectors = {"item": [f"i{item}" for item in range(40)], "vector": random.normal(size=(40, 8)).tolist()}
    out = tmp_path_factory.mktemp("run")
    run(rows, out, vectors=pa.table(vectors), relations="semantic")
    return out


def flipped(path, places):
    """Damage one byte after another, and mend the file at the end."""
    sound = path.read_bytes()
    for place in places:
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 16]) + sound[place + 1 :])
        yield
    path.write_bytes(sound)


def test_a_flipped_bit_in_an_edges_weight_is_noticed(folder):
    (path,) = (folder / "edges/relation=semantic").iterdir()
    weights = pq.read_metadata(path).row_group(0).column(4)
    for _ in flipped(path, range(weights.dictionary_page_offset + 40, weights.data_page_offset, 97)):
        with pytest.raises(EdgeliftError, match="missing or damaged"):
            load(folder).edges("semantic")
    assert len(load(folder).edges("semantic")) == 400


def test_a_damaged_kept_array_is_refused_or_reads_the_same(folder):
    graph = load(folder)
    sound, refused = graph.item_vectors().copy(), 0
    path = folder / "_work" / graph.kept_files("vectors")[0]["file"]
    for _ in flipped(path, range(0, path.stat().st_size, 3)):
        try:
            np.testing.assert_array_equal(graph.item_vectors(), sound)
        except EdgeliftError:
            refused += 1
    assert refused > sound.nbytes // 3


@pytest.mark.parametrize("value", [None, "text", 7, [], {"other": 1}])
def test_an_edited_manifest_gives_the_same_tables_or_one_error(folder, tmp_path, value):
    def tables(graph):
        return graph.nodes(), graph.edges("interaction", "semantic"), graph.heldout("test")

    sound, out = load(folder), shutil.copytree(folder, tmp_path / "run")
    places = [(key,) for key in sound.manifest]
    places += [(key, inner) for key in ("nodes", "edges", "heldout") for inner in sound.manifest[key]]
    for *outer, last in places:
        manifest = copy.deepcopy(sound.manifest)
        (manifest[outer[0]] if outer else manifest)[last] = value
        (out / "manifest.json").write_text(json.dumps(manifest))
        with contextlib.suppress(EdgeliftError):
            assert tables(load(out)) == tables(sound)
