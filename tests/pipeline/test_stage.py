import random
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp

from edgelift.pipeline.engine import job
from edgelift.pipeline.engine.block_store import Work
from edgelift.pipeline.stage import Shuffle, Stage, levels


@dataclass(frozen=True)
class Named(Stage):
    name: object
    inputs: tuple = ()


@pytest.mark.parametrize("seed", range(100))
def test_every_stage_runs_once_and_after_what_it_needs(seed):
    chance, stages = random.Random(seed), []
    for number in range(8):
        inputs = tuple(chance.sample(stages, min(len(stages), chance.randint(0, 2))))
        stages.append(Named(number, inputs))
    grouped = levels(stages)
    depths = {stage.name: depth for depth, level in enumerate(grouped) for stage in level}
    assert all(grouped)
    assert sum(map(len, grouped)) == len(depths) == len(stages)
    assert all(depths[need.name] < depths[stage.name] for stage in stages for need in stage.inputs)


@dataclass(frozen=True)
class Deal(Shuffle):
    title = "deal"

    def blocks(self, work):
        return range(3)

    def sources(self, work):
        return "ab"

    def run(self, work, block, out):
        out.array("rows", np.full((block, 2), block))
        out.sparse("matrix", sp.csr_array(np.eye(block + 1, 4, block)))


def test_a_task_keeps_its_key_when_a_level_is_planned_again(tmp_path):
    level = job.Level(0, [Deal()], Work(str(tmp_path)))

    def tasks():
        return {key: (task.number, task.description) for key, task in level.plan() if task}

    first = tasks()
    level.run((0, [job.Task(0, 0, 0)]))
    assert tasks() == {key: task for key, task in first.items() if task != (0, 0)}


def test_joined_arrays_are_the_blocks_end_to_end(tmp_path):
    level = job.Level(0, [stage := Deal()], work := Work(str(tmp_path)))
    for _, task in level.plan():
        level.run((0, [task if task and task.keys is None else None]))
    work.close_level(0)
    assert work.joined(stage, "rows").tolist() == [[1, 1], [2, 2], [2, 2]]
    expected = np.vstack([np.eye(block + 1, 4, block) for block in range(3)])
    np.testing.assert_array_equal(work.joined_sparse(stage, "matrix").toarray(), expected)
    work.release()
    assert not list(tmp_path.glob("levels/scratch*"))
