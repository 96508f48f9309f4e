from edgelift import export
from tests.consumers.checks import BETTER_THAN_CHANCE, figure
from tests.data.exports.runs import id_map, positive_edges

CONSUMER = "pyg", "torch_geometric"


def test_pyg_reads_every_node_and_edge(probed):
    for graph, folder, loaded in probed:
        ids = id_map(folder)
        assert loaded["nodes"] == {name: count for name, count in graph.manifest["nodes"].items() if count}
        edges = [
            ((a, ids[a, src]), relation, (b, ids[b, dst])) for a, relation, b, src, dst in loaded["edges"]
        ]
        assert sorted(edges) == positive_edges(graph)


def test_a_hetero_layer_learns_from_a_real_run(consumer, demo, tmp_path):
    output = consumer("examples/consumers/train_pyg.py", export(demo, "pyg", tmp_path).path)
    assert figure("trained on", output) == len(positive_edges(demo))
    assert figure("hits@10", output) > BETTER_THAN_CHANCE
