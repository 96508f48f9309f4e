"""The `_work` folder: what blocks write, what later stages read, and how finished work is recognised.

A block writes its files and then a record of their checksums. It counts as finished for as long as the
record is there and the files match it.
"""

import json
import os
import re
import shutil
import tempfile
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice
from typing import Any, Protocol, Self, TypeVar

import filelock
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import xxhash

from edgelift.compute import available_cores, release_freed_memory
from edgelift.data import buckets, disk, storage
from edgelift.data.graph import WORK

Value = TypeVar("Value")
Record = dict[str, Any]
#: Folders under `_work`: the stages' files, a summary of each level of a job, and what Dataflow stages.
STAGES, LEVELS, DATAFLOW = "stages", "levels", "dataflow"


class Stage(Protocol):
    """What the store needs of a stage."""

    @property
    def key(self) -> str: ...


class Stopped(Exception):
    """The job failed elsewhere, or was interrupted."""


class _Process:
    """What the threads of one process share while a level of stages runs."""

    lock = threading.Lock()
    level: Hashable = None
    loaded: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}  # noqa: RUF012
    #: For one job: the records of finished stages by key, and the numbers of the levels that they came from.
    records: tuple[str, dict[str, list[Record]], set[int]] = ("", {}, set())
    stopped_jobs: set[str] = set()  # noqa: RUF012


@dataclass(frozen=True)
class Work:
    """One job's view of a `_work` folder. It is small, and travels to every worker."""

    folder: str
    #: None for all cores of whichever machine runs a block.
    cores: int | None = None
    job: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: How to reach the buckets, so that a worker which joins late needs no setting up.
    beam_options: tuple[str, ...] = field(default_factory=lambda: buckets.options, repr=False)

    @classmethod
    def of(cls, out: str, runner: str, workers: int | None) -> Self:
        """For a job that writes the folder `out`."""
        folder = storage.join(storage.canonical(out), WORK)
        if runner != "dataflow":
            return cls(folder, workers)
        # Dataflow's `workers` are machines, not cores, and its job may be one that is running already.
        earlier = re.findall(
            "^([0-9a-f]{32})/job.json$", "\n".join(storage.walk(f"{folder}/{DATAFLOW}")), re.M
        )
        return cls(folder, None, min(earlier, default=uuid.uuid4().hex))

    @property
    def threads(self) -> int:
        """The threads that a single-task stage may use."""
        return self.cores or available_cores()

    def path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    def stage_path(self, stage_key: str, *names: str) -> str:
        return self.path(STAGES, stage_key, *names)

    # What finished stages wrote

    def table(self, stage: Stage, name: str, block: int = 0) -> pa.Table:
        return storage.unpack(storage.read_bytes(self.stage_path(stage.key, f"{block}.{name}.arrow")))

    def array(self, stage: Stage, name: str, block: int = 0) -> np.ndarray:
        """A read-only array, mapped from disk."""
        return storage.read_array(self.local(self.stage_path(stage.key, f"{block}.{name}.npy")))

    def sparse(self, stage: Stage, name: str, block: int = 0) -> sp.csr_array:
        *parts, shape = (self.array(stage, f"{name}.{part}", block) for part in _CSR_PARTS)
        return sp.csr_array(tuple(parts), shape=tuple(shape.tolist()))

    def joined(self, stage: Stage, name: str, numbers: range | None = None) -> np.ndarray:
        """The arrays of all blocks, or of some, end to end. A machine's processes map one copy."""
        numbers = range(len(self.records(stage.key))) if numbers is None else numbers
        if len(numbers) == 1:
            return self.array(stage, name, numbers[0])

        def write(path: str) -> None:
            files = (self.stage_path(stage.key, f"{block}.{name}.npy") for block in numbers)
            _write_joined(path, map(storage.read_array, files))

        return storage.read_array(_made_once(self.scratch, f"{stage.key} {name} {numbers}", write))

    def joined_sparse(self, stage: Stage, name: str, numbers: range | None = None) -> sp.csr_array:
        """The same for sparse arrays, each of a block of rows."""
        numbers = range(len(self.records(stage.key))) if numbers is None else numbers
        data, indices, offsets, shapes = (
            self.joined(stage, f"{name}.{part}", numbers) for part in _CSR_PARTS
        )
        if len(numbers) > 1:
            lengths = np.delete(np.diff(offsets), np.cumsum(shapes[:-2:2] + 1) - 1)
            offsets = np.concatenate([[0], np.cumsum(lengths)], dtype=sp.get_index_dtype(maxval=len(data)))
        return sp.csr_array((data, indices, offsets), shape=(len(offsets) - 1, int(shapes[1])))

    def metadata(self, stage: Stage) -> list[dict[str, Any]]:
        """Each block's `out.metadata`."""
        return self.shared(
            (stage.key, "metadata"), lambda: [each["metadata"] for each in self.records(stage.key)]
        )

    def value(self, stage: Stage, name: str) -> Any:
        """One entry of a single-task stage's metadata."""
        return self.metadata(stage)[0][name]

    def records(self, stage_key: str) -> list[Record]:
        """The records of a finished stage's blocks."""
        known = self._known()[0]
        if stage_key not in known:
            known[stage_key] = storage.read_json(self.stage_path(stage_key, "done.json"))
        return known[stage_key]

    def records_checksum(self, stage_key: str) -> str:
        return xxhash.xxh3_128_hexdigest(json.dumps(self.records(stage_key)).encode())

    def load_levels(self, count: int) -> None:
        """Get the records of the first levels by one request a level, in place of one a stage."""
        known, levels = self._known()
        for level in set(range(count)) - levels:
            with suppress(FileNotFoundError):
                known |= self.shared((LEVELS, level), partial(self._summary, level)).get("records", {})
            levels.add(level)

    def _known(self) -> tuple[dict[str, list[Record]], set[int]]:
        with _Process.lock:
            if _Process.records[0] != self.job:
                _Process.records = self.job, {}, set()
            return _Process.records[1:]

    # What a machine holds

    def local(self, path: str) -> str:
        """A local copy of a file, or of a folder if `path` ends in `/`: one for all a machine's processes."""
        if not storage.is_remote(path):
            return path

        def download(local: str) -> None:
            for name in storage.list_files(path) if path.endswith("/") else [""]:
                storage.copy(path + name, f"{local}/{name}".rstrip("/"))

        return _made_once(self._downloads, path, download)

    @property
    def _downloads(self) -> str:
        return os.path.join(tempfile.gettempdir(), f"edgelift-{self.job}")

    @property
    def scratch(self) -> str:
        """A folder on this machine that lasts as long as the job."""
        return self._downloads if storage.is_remote(self.folder) else self.path(LEVELS, f"scratch-{self.job}")

    def spill(self, level: int) -> str:
        """A local folder for what a level shuffles."""
        return storage.join(self.scratch, f"spill-{level}")

    def release(self) -> None:
        """Let go of what this process loaded and this machine downloaded, once the job has ended."""
        self.enter_level(None)
        for folder in (self._downloads, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    # What a process holds

    def shared(self, key: Hashable, load: Callable[[], Value]) -> Value:
        """Load a model, an index or a table once for all blocks of a level that run in this process."""
        with _Process.lock:
            lock, slot = _Process.loaded.setdefault((self.job, key), (threading.Lock(), []))
        with lock:
            if not slot:
                slot.append(load())
            return slot[0]

    def enter_level(self, level: Hashable) -> None:
        """Let go of what the previous level loaded."""
        with _Process.lock:
            if _Process.level != (self.job, level):
                _Process.level, _Process.loaded = (self.job, level), {}
                pa.default_memory_pool().release_unused()
                release_freed_memory()

    def stop(self) -> None:
        """Make this process's blocks give up at their next write."""
        _Process.stopped_jobs.add(self.job)

    def check_running(self) -> None:
        if self.job in _Process.stopped_jobs:
            raise Stopped

    # What is finished

    def finished_block(self, stage_key: str, block: int) -> bool:
        record = _read_record(self.stage_path(stage_key, f"{block}.json"))
        return record is not None and self._intact([record])

    def finished_stage(self, stage_key: str, checksum: str | None = None) -> bool:
        """Whether a stage's files match its records, and those the `checksum` that a manifest has of them."""
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            content = storage.read_bytes(self.stage_path(stage_key, "done.json"))
            return checksum in (None, xxhash.xxh3_128_hexdigest(content)) and self._intact(
                json.loads(content)
            )
        return False

    def open_level(self, level: int, counts: Mapping[str, int]) -> dict[str, list[int]]:
        """Note how many blocks each stage has, and return those that are left to do."""
        self._summarise(level, blocks=counts)
        begun = set(storage.children(self.path(STAGES)))
        blocks = [(key, block) for key in counts if f"{key}/" in begun for block in range(counts[key])]
        finished = set(compress(blocks, storage.each(lambda block: self.finished_block(*block), blocks)))
        return {
            key: [block for block in range(counts[key]) if (key, block) not in finished] for key in counts
        }

    def level_progress(self, level: int) -> dict[str, tuple[int, int]]:
        """For each stage, how many blocks have left a record, sound or not, and how many it has."""
        counts = (summary := self._summary(level))["blocks"]
        if "records" in summary:
            return {key: (count, count) for key, count in counts.items()}
        if len(counts) > storage.TRANSFERS:  # such as a stage for each input file
            names = list(storage.walk(self.path(STAGES)))
        else:
            names = [f"{key}/{name}" for key in counts for name in storage.walk(self.stage_path(key))]
        done = Counter(re.findall(r"^(.*)/\d+\.json$", "\n".join(names), re.M))
        return {key: (done[key], count) for key, count in counts.items()}

    def close_level(self, level: int) -> dict[str, list[Record]]:
        """Gather the blocks' records, in a file for each stage and in one for the level."""
        counts = self._summary(level)["blocks"]
        paths = [self.stage_path(key, f"{block}.json") for key in counts for block in range(counts[key])]
        if lost := (found := storage.each(_read_record, paths)).count(None):
            raise RuntimeError(f"the runner lost {lost} of {len(paths)} blocks")
        in_order = iter(found)
        records = {key: list(islice(in_order, counts[key])) for key in counts}
        files = {self.stage_path(key, "done.json"): json.dumps(records[key]).encode() for key in counts}
        storage.each(lambda path: storage.write_bytes(path, files[path]), files)
        self._summarise(level, blocks=counts, records=records)
        known, levels = self._known()
        known |= records
        levels.add(level)
        return records

    def _summary(self, level: int) -> dict[str, Any]:
        return storage.read_json(self.path(LEVELS, f"{level}-{self.job}"))

    def _summarise(self, level: int, **summary: Any) -> None:
        storage.write_bytes(self.path(LEVELS, f"{level}-{self.job}"), json.dumps(summary).encode())

    def prune(self, stage_keys: Collection[str], *temporary: str) -> None:
        """Delete what these stages do not need: other stages, old embeddings, and the `temporary` folders'
        contents. All are named by a hash, and nothing else is touched."""
        files = {file for key in stage_keys for record in self.records(key) for file in record["files"]}
        shared = {file.rpartition("/")[0] for file in files if not file.startswith(f"{STAGES}/")}
        kept, stale = files | {f"{STAGES}/{key}" for key in stage_keys}, set()
        for folder in (STAGES, LEVELS, DATAFLOW, *shared, *temporary):
            for name in storage.walk(self.path(folder)):
                if (
                    re.search("[0-9a-f]{16}$", top := name.partition("/")[0])
                    and f"{folder}/{top}" not in kept
                ):
                    stale.add(f"{folder}/{top}")
                elif name.endswith(disk.TEMPORARY_SUFFIX):
                    stale.add(f"{folder}/{name}")
        with suppress(PermissionError):  # Windows keeps a file that is mapped, which a later run then removes
            storage.delete_all(map(self.path, stale))
        self.release()

    def _intact(self, records: Iterable[Record]) -> bool:
        files = (entry for record in records for entry in record["files"].items())
        return all(storage.checksum(self.path(file)) == checksum for file, checksum in files)


def _made_once(folder: str, key: str, make: Callable[[str], None]) -> str:
    """The path of something that the first of a machine's processes to ask for it makes."""
    os.makedirs(folder, 0o700, exist_ok=True)
    path = os.path.join(folder, xxhash.xxh3_64_hexdigest(key.encode()))
    with filelock.FileLock(f"{path}.lock"):
        if not os.path.exists(path):
            make(f"{path}.partial")
            os.rename(f"{path}.partial", path)
    return path


def _write_joined(path: str, parts: Iterable[np.ndarray]) -> None:
    """An `.npy` file of arrays end to end. NumPy pads its header, so that it can grow in place."""
    header: dict[str, Any] = {}
    with open(path, "wb") as file:
        for part in parts:
            if not header:
                header = {"descr": part.dtype.str, "fortran_order": False, "shape": (0, *part.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            np.asarray(part, header["descr"]).tofile(file)
            header["shape"] = (header["shape"][0] + len(part), *part.shape[1:])
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)


_CSR_PARTS = ("data", "indices", "indptr", "shape")


class Output:
    """Collects what one block writes."""

    def __init__(self, work: Work, stage: Stage, block: int, received: list[pa.Table]) -> None:
        self._work, self._stage = work, stage
        self.block = block
        #: For a `Shuffle`, the tables sent to this block, in the order of their sources.
        self.received = received
        #: Small values for later stages.
        self.metadata: dict[str, Any] = {}
        #: For the runner's console.
        self.rows = Counter(rows_received=sum(map(len, received)))
        self._record: Record = {"files": {}, "published": [], "manifest": [], "costs": []}

    def table(self, name: str, table: pa.Table) -> None:
        self.file(self._name(f"{name}.arrow"), storage.pack(table))
        self.rows["rows_written"] += len(table)

    def array(self, name: str, array: np.ndarray, keep_as: str | None = None) -> None:
        """Store an array. Later commands get all blocks' from `Graph.kept_array(keep_as)`."""
        file = self._name(f"{name}.npy")
        with storage.create(self._work.path(file)) as stream:
            np.save(stream, array, allow_pickle=False)
        self._written(file, storage.checksum(self._work.path(file)))
        if keep_as:
            self.add_to_manifest(kept={keep_as: [{"file": file, "checksum": storage.array_checksum(array)}]})

    def sparse(self, name: str, matrix: sp.csr_array, keep_as: str | None = None) -> None:
        for part in _CSR_PARTS:
            self.array(f"{name}.{part}", np.asarray(getattr(matrix, part)), keep_as and f"{keep_as}.{part}")

    def file(self, name: str, content: bytes | pa.Buffer) -> None:
        """Store a file under a name of the stage's own choice, relative to `_work`."""
        storage.write_bytes(self._work.path(name), content)
        self._written(name, xxhash.xxh3_128_hexdigest(memoryview(content)))

    def publish(self, name: str, content: bytes | pa.Buffer) -> None:
        """Store a file for the result. A name that ends in `/` is a folder, whose parts get numbered."""
        file = self._name(f"{len(self._record['published'])}.published")
        self.file(file, content)
        self._record["published"].append([name, file])

    def publish_table(self, folder: str, table: pa.Table) -> None:
        self.publish(f"{folder}/", storage.parquet_bytes(table))
        self.rows["rows_published"] += len(table)

    def add_to_manifest(self, **entries: Any) -> None:
        """Add to the manifest. Over all blocks, numbers are summed, lists joined and mappings merged."""
        self._record["manifest"].append(entries)

    def add_cost(self, **entries: Any) -> None:
        """As `add_to_manifest`, but numbers count as 0 in a later run that reuses this block."""
        self._record["costs"].append(entries)

    def finish(self) -> None:
        received = self.rows["rows_received"]
        record = self._record | {"metadata": self.metadata, "received": received, "job": self._work.job}
        storage.write_checked(
            self._work.path(self._name("json")), json.dumps(record, allow_nan=False).encode()
        )

    def _name(self, suffix: str) -> str:
        return f"{STAGES}/{self._stage.key}/{self.block}.{suffix}"

    def _written(self, file: str, checksum: str | None) -> None:
        self._work.check_running()
        self._record["files"][file] = checksum


def _read_record(path: str) -> Record | None:
    """A block's record, or None if it is missing or damaged."""
    return json.loads(storage.read_checked(path) or "null")
