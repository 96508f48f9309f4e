"""Files in `gs://` and `s3://`, through Beam's `FileSystems`. Every fault comes out as an `OSError`."""

import glob as patterns
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from edgelift.errors import EdgeliftError, require

#: For each scheme, a module that its extra brings, and the extra.
SCHEMES = {"gs": ("google.cloud.storage", "gcp"), "s3": ("boto3", "aws")}


def configure(beam_options: Sequence[str]) -> None:
    """Let options such as `--s3_endpoint_url` take effect in this process."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    FileSystems.set_options(PipelineOptions(list(beam_options)))


@contextmanager
def _file_systems(path: str) -> Iterator[Any]:
    scheme = path.partition("://")[0]
    if scheme not in SCHEMES:
        raise EdgeliftError(f"{path} is not a local, gs:// or s3:// path. Download it first.")
    require(*SCHEMES[scheme], f"A {scheme}:// path")
    from apache_beam.io.filesystems import FileSystems

    # S3's file system fails without options, which only a pipeline or a Dataflow worker sets by itself.
    if FileSystems._pipeline_options is None:
        configure([])
    try:
        yield FileSystems
    except Exception as error:  # each cloud's client has exceptions of its own
        causes = list((getattr(error, "exception_details", None) or {}).values())
        raise OSError(None, " ".join(str(causes[0] if causes else error).split()), path) from error


def exists(path: str) -> bool:
    if not path.partition("://")[2].partition("/")[2]:
        return False  # a whole bucket
    with _file_systems(path) as files:
        return bool(files.exists(path))


def checksum(path: str) -> str:
    with _file_systems(path) as files:
        return str(files.checksum(path))


def glob(pattern: str) -> list[str]:
    with _file_systems(pattern) as files:
        return sorted(found.path for found in files.match([pattern])[0].metadata_list)


def below(prefix: str) -> list[str]:
    return [path for path in glob(patterns.escape(prefix) + "**") if not path.endswith("/")]


def open_file(path: str) -> BinaryIO:
    with _file_systems(path) as files:
        return files.open(path, compression_type="uncompressed")


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Closing an upload commits it even after a fault, so what was written by then is removed again."""
    with _file_systems(path) as files:
        upload = files.create(path, compression_type="uncompressed")
    try:
        yield upload
    except BaseException:
        upload.close()
        delete([path])
        raise
    with _file_systems(path):
        upload.close()


def copy(source: str, target: str) -> None:
    with _file_systems(source) as files:
        # S3's file system returns its faults instead of raising them.
        for _, _, fault in files.copy([source], [target]) or []:
            if fault:
                raise fault


def delete(paths: list[str]) -> None:
    if paths:
        with _file_systems(paths[0]) as files:
            # GCS's file system reads these paths as patterns.
            files.delete([patterns.escape(path) if path.startswith("gs:") else path for path in paths])
