"""The Beam job: levels of stages in one chain.

Each level is planned, spread, shuffled where a stage asks for it, run, and closed behind a barrier. The
chain has one sink and no side inputs or tagged outputs, which is what DaskRunner runs correctly.
Every step may be repeated: elements carry keys, and copies are dropped after each GroupByKey.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics

from edgelift.compute import map_threads, one_native_thread
from edgelift.data import buckets, storage
from edgelift.errors import EdgeliftError
from edgelift.pipeline.engine.block_store import Output, Stopped, Work
from edgelift.pipeline.engine.threads import flat_map
from edgelift.pipeline.stage import Shuffle, Stage

#: Runners wrap a worker's exception in pages of their own. The cause is found again between these marks.
CAUSE_START, CAUSE_END = "[[edgelift:", ":edgelift]]"

Element = tuple[int, Any]
#: A packed table, or the file, offset and size where it was spilled.
Piece = bytes | tuple[str, int, int]
#: Keeps the chain going where there is no task.
NOTHING: Element = (-1, None)


@dataclass(frozen=True)
class Layout:
    """What differs between runners in the shape of the chain."""

    #: DaskRunner keeps the number of partitions that the first step has.
    partitions: int = 1
    #: The blocks that each of the runner's workers does at a time.
    threads: int = 1
    #: A process's share of the cores, where a machine runs several.
    cores: int | None = None
    #: In one process, only a shuffle needs steps of its own, and its rows wait in files: the runner would
    #: hold them in memory several times over.
    local: bool = False
    #: Whether each single-task stage is a step of its own, for a console to show.
    step_per_level: bool = False


@dataclass(frozen=True)
class Task:
    """One block of a stage, or one source of a shuffle that has blocks left to do."""

    stage: int
    number: int
    description: Any
    #: For a source: the key of each block that waits for rows.
    keys: dict[int, int] | None = None


@dataclass(frozen=True)
class Level:
    """Stages that do not need each other, and the steps that run them."""

    number: int
    stages: list[Stage]
    work: Work
    local: bool = False

    @property
    def name(self) -> str:
        return f"{self.number + 1}. {', '.join(dict.fromkeys(stage.title for stage in self.stages))}"

    def plan(self) -> Iterator[Element]:
        """A task for every unfinished block. Keys count up, so that runners deal them out evenly.

        They do not depend on what is finished: a runner that loses a worker plans again, and mixes the plans.
        """
        yield NOTHING
        blocks = []
        for stage in self.stages:
            with self._step(stage):
                blocks.append(stage.blocks(self.work))
        with self._step(self.stages[0]):
            counts = {stage.key: len(each) for stage, each in zip(self.stages, blocks, strict=True)}
            pending = self.work.open_level(self.number, counts)
        # A shuffle's sources and a stage's few blocks tend to take longest, so they start first, and the many
        # small ones fill the time until they end.
        sizes = [0 if isinstance(stage, Shuffle) else counts[stage.key] for stage in self.stages]
        key = 0
        for index in sorted(range(len(sizes)), key=sizes.__getitem__):
            stage = self.stages[index]
            keys = {number: key + number for number in pending[stage.key]}
            yield from ((keys[number], Task(index, number, blocks[index][number])) for number in keys)
            key += counts[stage.key]
            if isinstance(stage, Shuffle):
                with self._step(stage):
                    sources = [Task(index, *source, keys) for source in enumerate(stage.sources(self.work))]
                yield from enumerate(sources if keys else [], key)
                key += len(sources)

    def begin_here(self) -> list[Element]:
        """Plan and scatter on this process's threads. Only a shuffle's blocks are then left to run."""
        groups = [(key, [task]) for key, task in dict(self.plan()).items()]
        sent = map_threads(lambda group: list(self.scatter(group)), groups, self.work.threads)
        return list(chain.from_iterable(sent))

    def scatter(self, group: tuple[int, Iterable[Task | None]]) -> Iterator[Element]:
        """Send a source's rows to the blocks that wait for them. Blocks that wait for nothing run now."""
        key, tasks = group
        task = next(iter(tasks))
        if task is None or not isinstance(stage := self.stages[task.stage], Shuffle):
            self.run((key, [task]))
            yield NOTHING
        elif task.keys is None:
            yield key, task
        else:
            with self._step(stage):
                tables = (each for each in stage.scatter(self.work, task.description) if each[0] in task.keys)
                for block, piece in self._pieces(tables, key):
                    yield task.keys[block], (task.number, piece)

    def _pieces(self, tables: Iterable[tuple[int, pa.Table]], key: int) -> list[tuple[int, Piece]]:
        if not self.local:
            return [(block, storage.pack(rows, "zstd").to_pybytes()) for block, rows in tables]
        with storage.create(path := storage.join(self.work.spill(self.number), str(key))) as file:
            return [(block, (path, file.tell(), file.write(storage.pack(rows)))) for block, rows in tables]

    def run(self, group: tuple[int, Iterable[Any]]) -> list[Element]:
        """Do one block, and report to the barrier."""
        values = list(group[1])
        task = next((value for value in values if isinstance(value, Task)), None)
        if task is not None:
            stage = self.stages[task.stage]
            with self._step(stage):
                # A retried bundle repeats blocks that it had finished.
                if not self.work.finished_block(stage.key, task.number):
                    self._run_block(stage, task, dict(value for value in values if isinstance(value, tuple)))
        return [NOTHING]

    def close(self) -> None:
        """Check that every block and every shuffled row arrived."""
        with self._step(self.stages[0]):
            records = self.work.close_level(self.number)
            if self.local:
                storage.delete(self.work.spill(self.number))
        for stage in self.stages:
            with self._step(stage):
                received = sum(record["received"] for record in records[stage.key])
                if isinstance(stage, Shuffle) and received != (sent := stage.row_count(self.work)):
                    storage.delete(self.work.stage_path(stage.key))
                    raise RuntimeError(f"the runner delivered {received:,} of {sent:,} shuffled rows")

    def _run_block(self, stage: Stage, task: Task, pieces: dict[int, Piece]) -> None:
        one_native_thread()
        pa.set_cpu_count(self.work.threads)
        start = time.perf_counter()
        out = Output(self.work, stage, task.number, [_unpack(pieces[source]) for source in sorted(pieces)])
        stage.run(self.work, task.description, out)
        out.add_cost(seconds={stage.title: time.perf_counter() - start})
        out.finish()
        for name, count in {"blocks": 1, **+out.rows}.items():  # only shown: the checks use the records
            Metrics.counter("edgelift", f"{stage.title}: {name}").inc(count)

    @contextmanager
    def _step(self, stage: Stage) -> Iterator[None]:
        buckets.configure(self.work.beam_options)
        self.work.check_running()
        self.work.enter_level(self.number)
        try:
            self.work.load_levels(self.number)
            yield
        except Stopped:
            raise
        except Exception as error:
            raise RuntimeError(f"{CAUSE_START}{_explain(error, stage, self.work)}{CAUSE_END}") from error


@dataclass(frozen=True)
class Barrier:
    """One worker's step between two spread levels.

    It also runs the levels between them that need no other worker, since every step has a fixed cost in Beam.
    """

    ended: Level | None
    between: list[Level]
    following: Level | None

    def cross(self, _: object) -> Iterable[Element]:
        if self.ended:
            self.ended.close()
        for level in self.between:
            level.begin_here()
            level.close()
        if self.following is None:
            return [NOTHING]
        return self.following.begin_here() if self.following.local else self.following.plan()

    def step(self) -> beam.PTransform:
        names = [level.name for level in self.between]
        names += [f"{self.following.name}/Plan"] if self.following else []
        return ("; ".join(names) or "End") >> beam.FlatMap(self.cross)


def _unpack(piece: Piece) -> pa.Table:
    if isinstance(piece, bytes):
        return storage.unpack(piece)
    with pa.OSFile(piece[0]) as file:
        return storage.unpack(file.read_at(piece[2], piece[1]))


def _explain(error: Exception, stage: Stage, work: Work) -> str:
    if isinstance(error, EdgeliftError):
        return str(error)
    if isinstance(error, OSError):
        return storage.explain(error, work.folder)
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return (
        f"Stage `{stage.title}` failed with {cause}. Finished blocks are kept, so the same command resumes."
    )


def build(pipeline: beam.Pipeline, levels: list[list[Stage]], work: Work, layout: Layout) -> None:
    """Add the chain to `pipeline`."""
    ready = pipeline | "Partitions" >> beam.Create([(0, each) for each in range(layout.partitions)])
    ready |= "Start" >> beam.GroupByKey()
    ended, between = None, []
    for number, stages in enumerate(levels):
        is_single = len(stages) == 1 and type(stages[0]).blocks is Stage.blocks
        if is_single or (layout.local and not any(isinstance(stage, Shuffle) for stage in stages)):
            between.append(Level(number, stages, work))
            if layout.step_per_level:
                ready |= Barrier(ended, between, None).step()
                ended, between = None, []
        else:
            level = Level(number, stages, replace(work, cores=layout.cores or work.cores), layout.local)
            ready = _spread(ready | Barrier(ended, between, level).step(), level, layout.threads)
            ended, between = level, []
    _ = ready | Barrier(ended, between, None).step()


def _spread(tasks: beam.PCollection, level: Level, threads: int) -> beam.PCollection:
    """Run a level's tasks on all workers. The result has one element, once all are done."""
    is_shuffled = any(isinstance(stage, Shuffle) for stage in level.stages)
    if not level.local:
        tasks |= f"{level.name}/Spread" >> beam.GroupByKey()
        if is_shuffled:
            tasks |= f"{level.name}/Scatter" >> beam.FlatMap(level.scatter)
    if is_shuffled:
        tasks |= f"{level.name}/Shuffle" >> beam.GroupByKey()
    done = tasks | f"{level.name}/Run" >> flat_map(level.run, threads)
    return done | f"{level.name}/Wait" >> beam.GroupByKey()
