from edgelift import export
from tests.consumers.checks import BETTER_THAN_CHANCE, decoded, figure, of_users_in, pairs
from tests.data.exports.runs import heldout_pairs, positive_edges, triple_set

CONSUMER = "pykeen", "pykeen"


def test_pykeen_reads_every_triple_and_masks_only_real_pairs(probed):
    for graph, _, loaded in probed:
        test = heldout_pairs(graph, "test")
        assert set(test) & set(pairs(graph, "pseudo_label"))
        assert triple_set(loaded["train"]) == positive_edges(graph)
        assert triple_set(loaded["test"]) == [(("user", u), "interaction", ("item", i)) for u, i in test]
        masked = [(u.removeprefix("user:"), i.removeprefix("item:")) for u, i in loaded["masked"]]
        assert decoded(masked) == of_users_in("test", graph, pairs(graph, "interaction"))


def test_transe_learns_from_a_real_run(consumer, demo, tmp_path):
    output = consumer("examples/consumers/train_pykeen.py", export(demo, "pykeen", tmp_path).path)
    assert figure("trained on", output) == len(positive_edges(demo))
    assert figure("hits@10", output) > BETTER_THAN_CHANCE
