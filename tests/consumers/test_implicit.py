from edgelift import export
from tests.consumers.checks import BETTER_THAN_CHANCE, figure, pairs
from tests.folders import write_run

CONSUMER = None, "implicit"


def test_als_learns_from_a_real_run(consumer, demo, tmp_path):
    output = consumer("examples/consumers/train_implicit.py", export(demo, "scipy", tmp_path).path)
    assert figure("trained on", output) == len(pairs(demo, "interaction", "pseudo_label"))
    assert figure("hits@10", output) > BETTER_THAN_CHANCE


def test_a_pseudo_label_does_not_hide_the_right_answer(consumer, tmp_path):
    """Every test pair is a pseudo-label too, so an evaluation that masked them would score 0."""
    users = [str(n) for n in range(30)]
    edges = {"interaction": [(u, f"a{u}") for u in users], "pseudo_label": [(u, f"b{u}", 1) for u in users]}
    graph = write_run(tmp_path / "run", edges, valid=[("0", "a1")], test=[(u, f"b{u}") for u in users])
    output = consumer("examples/consumers/train_implicit.py", export(graph, "scipy", tmp_path).path)
    assert figure("hits@10", output) == 1
