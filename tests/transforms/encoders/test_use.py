"""The Universal Sentence Encoder's loading code, on a SavedModel with its signature: `make test-use`."""

import functools
import http.server
import shutil
import threading

import numpy as np
import pytest

from edgelift.compute import map_threads
from edgelift.errors import EdgeliftError
from edgelift.transforms.encoders import open_encoder, resolve

tf = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.usefixtures("empty_cache")

TEXTS = [" ".join(f"word{word}" for word in range(count % 7, count + 1)) for count in range(80, 0, -1)]


class BagOfWords(tf.Module):
    def __init__(self):
        self.table = tf.Variable(np.random.default_rng(0).normal(size=(100, 512)), dtype=tf.float32)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def __call__(self, inputs):
        words = tf.strings.to_hash_bucket_fast(tf.strings.split(inputs), 100)
        return tf.reduce_sum(tf.gather(self.table, words), axis=1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    tf.saved_model.save(BagOfWords(), str(folder))
    return folder


def assert_embeds_as_the_model_does(spec):
    encoder, expected = open_encoder(spec), tf.math.l2_normalize(BagOfWords()(TEXTS), axis=1)
    assert spec.kind == "use"
    for vectors, _ in map_threads(encoder.encode, [TEXTS] * 3, workers=3):
        np.testing.assert_allclose(vectors, expected, atol=1e-6)
    assert encoder.encode(["short", "word " * 10_000]).truncated.tolist() == [False, True]
    assert encoder.encode([]).vectors.shape == (0, 512)


def test_a_local_saved_model(saved):
    assert_embeds_as_the_model_does(resolve(str(saved)))


def test_a_handle_is_downloaded_once(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("TFHUB_CACHE_DIR", str(tmp_path / "downloads"))
    shutil.make_archive(str(tmp_path / "use"), "gztar", saved)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            spec = resolve(f"{address}/use.tar.gz")
            with pytest.raises(EdgeliftError, match=r"absent.*404"):
                resolve(f"{address}/absent")
        finally:
            server.shutdown()
    shutil.rmtree(tmp_path / "downloads")
    assert resolve(f"{address}/use.tar.gz") == spec
    assert_embeds_as_the_model_does(spec)
