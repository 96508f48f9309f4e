"""Files in `gs://` and `s3://`, through Beam's file systems. Every fault comes out as an `OSError`.

`FileSystems` builds a new client for every call, which costs more than the call. So this module keeps the
clients that lie just beneath it, and gives them the same pipeline options.
"""

import copy as copying
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

from edgelift.errors import EdgeliftError, require

#: For each scheme, a module that its extra brings, and the extra.
SCHEMES = {"gs": ("google.cloud.storage", "gcp"), "s3": ("boto3", "aws")}
_connecting = threading.Lock()


def configure(beam_options: Sequence[str]) -> None:
    """Let options such as `--s3_endpoint_url` take effect in this process."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    FileSystems.set_options(PipelineOptions(list(beam_options)))


@lru_cache(maxsize=len(SCHEMES))
def _connect(scheme: str, options: Any) -> Any:
    if scheme == "gs":
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO(pipeline_options=options)
    from apache_beam.io.aws.s3io import S3IO

    return S3IO(options=options)


@contextmanager
def _client(path: str) -> Iterator[Any]:
    scheme = path.partition("://")[0]
    if scheme not in SCHEMES:
        raise EdgeliftError(f"{path} is not a local, gs:// or s3:// path. Download it first.")
    require(*SCHEMES[scheme], f"A {scheme}:// path")
    from apache_beam.io.filesystems import FileSystems

    try:
        with _connecting:
            if FileSystems._pipeline_options is None:  # set by a pipeline or a Dataflow worker
                configure([])
            client = _connect(scheme, FileSystems._pipeline_options)
        # S3's client remembers its place in a download, so each caller gets a copy on the same connections.
        yield type(client)(copying.copy(client.client)) if scheme == "s3" else client
    except Exception as error:  # each cloud's client has exceptions of its own
        causes = list((getattr(error, "exception_details", None) or {}).values())
        raise OSError(None, " ".join(str(causes[0] if causes else error).split()), path) from error


def exists(path: str) -> bool:
    with _client(path) as client:
        return bool(path.partition("://")[2].partition("/")[2] and client.exists(path))


def checksum(path: str) -> str:
    with _client(path) as client:
        return str(client.checksum(path))


def glob(pattern: str) -> list[str]:
    with _client(pattern):
        from apache_beam.io.filesystems import FileSystems

        return sorted(found.path for found in FileSystems.match([pattern])[0].metadata_list)


def below(prefix: str) -> list[str]:
    with _client(prefix) as client:
        return [path for path, _ in client.list_files(prefix) if not path.endswith("/")]


def open_file(path: str) -> BinaryIO:
    with _client(path) as client:
        return client.open(path, "rb")


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Closing an upload commits it even after a fault, so what was written by then is removed again."""
    with _client(path) as client:
        upload = client.open(path, "wb")
    try:
        yield upload
    except BaseException:
        upload.close()
        delete(path)
        raise
    with _client(path):
        upload.close()


def copy(source: str, target: str) -> None:
    with _client(source) as client:
        client.copy(source, target)


def delete(path: str) -> None:
    with _client(path) as client:
        client.delete(path)
