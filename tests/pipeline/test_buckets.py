"""Inputs and outputs on `s3://` and `gs://`, against emulators on loopback."""

import json
import os
import socket
import time
from types import SimpleNamespace

import boto3
import pytest
from gcp_storage_emulator.server import create_server
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage as gcs
from moto.server import ThreadedMotoServer

import edgelift
from edgelift.data import storage
from tests.pipeline.helpers import command, result_bytes


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def s3():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    address = f"http://127.0.0.1:{port}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
    bucket = boto3.resource("s3", endpoint_url=address, **keys).create_bucket(Bucket=f"shop{port}")
    yield SimpleNamespace(
        url=f"s3://{bucket.name}",
        run=lambda *words: command(*words, "--", f"--s3_endpoint_url={address}"),
        put=lambda name, content: bucket.put_object(Key=name, Body=content),
        names=lambda: [each.key for each in bucket.objects.all()],
        get=lambda name: bucket.Object(name).get()["Body"].read(),
    )
    server.stop()


@pytest.fixture
def gs(monkeypatch):
    server = create_server("127.0.0.1", port := free_port(), in_memory=True, default_bucket="shop")
    server.start()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    bucket = gcs.Client("test", AnonymousCredentials()).bucket("shop")
    yield SimpleNamespace(
        url="gs://shop",
        run=lambda *words: command(*words, env=os.environ),
        put=lambda name, content: bucket.blob(name).upload_from_string(content),
        names=lambda: [blob.name for blob in bucket.list_blobs()],
        get=lambda name: bucket.blob(name).download_as_bytes(),
    )
    server.stop()


def arguments(bucket, out):
    inputs = [f"{bucket.url}/in/rev*.csv", "--items", f"{bucket.url}/in/items.csv"]
    return [
        "run",
        *inputs,
        "--out",
        out,
        "--split",
        "leave-last",
        "--encoder",
        "tfidf",
        "--no-report",
        "--quiet",
    ]


def upload(bucket, shop):
    for name in ("reviews.csv", "items.csv"):
        bucket.put(f"in/{name}", (shop / name).read_bytes())


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_run_from_and_to_a_bucket_equals_a_local_one(request, scheme, shop, reference, tmp_path):
    bucket = request.getfixturevalue(scheme)
    upload(bucket, shop)
    bucket.put("out/_work/owner", b"run")
    bucket.put("out/edges/relation=stale/part-00000.parquet", b"an earlier result")
    bucket.put("out/_work/claims/lapsed", json.dumps({"host": "elsewhere", "time": 0}).encode())
    done = bucket.run(*arguments(bucket, f"{bucket.url}/out"))
    assert (done.returncode, done.stderr) == (0, "")
    names = [name for name in bucket.names() if name.endswith(".parquet")]
    assert {name.removeprefix("out/"): bucket.get(name) for name in names} == result_bytes(reference)
    assert "out/manifest.json" in bucket.names()
    assert not any("claims" in name for name in bucket.names())

    for name in bucket.names():
        storage.write_bytes(str(tmp_path / name), bucket.get(name))
    downloaded, local = (edgelift.recommend(folder) for folder in (tmp_path / "out", reference))
    assert downloaded.equals(local)


def test_a_bucket_folder_that_is_busy_or_someone_elses(s3, shop):
    upload(s3, shop)
    s3.put("busy/_work/owner", b"run")
    s3.put("busy/_work/claims/rival", json.dumps({"host": "elsewhere", "time": time.time() + 600}).encode())
    before = s3.names()
    faults = {"busy": "Another edgelift command is writing", "in": "holds files that edgelift did not write"}
    for folder, message in faults.items():
        done = s3.run(*arguments(s3, f"{s3.url}/{folder}"))
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert message in done.stderr
    assert s3.names() == before


def test_a_missing_bucket_is_one_line(s3, shop):
    upload(s3, shop)
    done = s3.run(*arguments(s3, "s3://no-such-bucket/out"))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "no-such-bucket" in done.stderr
