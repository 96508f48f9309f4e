"""BERT models, MiniLM among them, run on ONNX Runtime straight from their safetensors weights."""

from pathlib import Path

from edgelift.transforms.encoders.onnx_model import OnnxEncoder, check_installed, write_settings
from edgelift.transforms.encoders.recipe import plain_recipe
from edgelift.transforms.encoders.sources import Source

__all__ = ["check_installed", "load", "prepare", "recognises"]

FAST_MAX_TOKENS = 128


def recognises(source: Source) -> bool:
    config = source.settings("config.json")
    return (
        config.get("model_type") == "bert"
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and config.get("dtype", config.get("torch_dtype")) != "bfloat16"  # NumPy has no such type.
        and "auto_map" not in config  # The architecture is the repository's own code.
        and "model.safetensors" in source.files
        and plain_recipe(source) is not None
    )


def prepare(source: Source, folder: Path, fast: bool) -> None:
    from safetensors.numpy import load_file

    from edgelift.transforms.encoders.bert_graph import BertGraph

    recipe = plain_recipe(source)
    assert recipe
    if fast:
        recipe = recipe._replace(max_tokens=min(recipe.max_tokens, FAST_MAX_TOKENS))
    graph = BertGraph(load_file(source.fetch("model.safetensors")), source.settings("config.json"), int8=fast)
    graph.save(folder / "model.onnx")
    write_settings(source, folder, "model.onnx", recipe)


def load(folder: Path) -> OnnxEncoder:
    # The optimiser would fuse Add and LayerNormalization into a kernel far slower than the two.
    return OnnxEncoder(folder, optimise=False)
