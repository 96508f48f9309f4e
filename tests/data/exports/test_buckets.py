import pytest

from edgelift import EdgeliftError
from edgelift.data import storage
from edgelift.data.exports import export
from edgelift.data.exports.destination import RECEIPT
from tests.data.exports.runs import files


@pytest.fixture
def bucket(monkeypatch):
    """An S3 bucket mocked inside this process."""
    moto, boto3 = pytest.importorskip("moto"), pytest.importorskip("boto3")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    with moto.mock_aws():
        # Beam opens a session for every call, and loading one takes far longer than the call.
        session = boto3.session.Session()
        monkeypatch.setattr(boto3.session, "Session", lambda: session)
        session.client("s3").create_bucket(Bucket="exports")
        yield "s3://exports"


def test_a_bucket_gets_the_same_files_and_the_same_care(bucket, tiny, tmp_path):
    out = f"{bucket}/lightgcn"
    export(tiny, "lightgcn", out)
    export(tiny, "lightgcn", out, ["interaction"])
    export(tiny, "lightgcn", tmp_path, ["interaction"])
    uploaded = {name: storage.read_bytes(f"{out}/{name}") for name in storage.list_files(out)}
    assert uploaded | {RECEIPT: None} == files(tmp_path) | {RECEIPT: None}

    storage.write_bytes(f"{out}/train.txt", b"mine")
    with pytest.raises(EdgeliftError, match=r"train\.txt was changed"):
        export(tiny, "lightgcn", out)
    with pytest.raises(EdgeliftError, match="Cannot write s3://no-such-bucket"):
        export(tiny, "csv", "s3://no-such-bucket/csv")
