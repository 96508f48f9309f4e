"""LightGCN is not a package, so its side is the exact bytes that its loader accepts."""

import edgelift


def test_untidy_adjacency_lines_come_out_tidy(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"0 0 1\r\n1 \r\n2\r\n3 1 1\r\n\r\n")
    graph = edgelift.run(tmp_path / "train.txt", tmp_path / "run", report=False, quiet=True)
    edgelift.export(graph, "lightgcn", tmp_path / "out", unsplit=True)
    assert (tmp_path / "out/train.txt").read_bytes() == b"0 0 1\n1 1\n"
    assert (tmp_path / "out/user_list.txt").read_bytes() == b"org_id remap_id\n0 0\n3 1\n"
