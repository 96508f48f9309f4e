from tests.consumers.conftest import ROOT


def test_the_manual_shows_the_examples_as_they_are_run():
    manual = (ROOT / "docs/exports.md").read_text("utf-8")
    examples = sorted((ROOT / "examples/consumers").glob("*.py"))
    assert [path.stem for path in examples if path.read_text("utf-8") in manual] == [
        "train_implicit",
        "train_pyg",
        "train_pykeen",
    ]
