"""The models' names, and the `name:setting=value` form in which users choose one."""

import difflib
import importlib
from collections.abc import Sequence
from typing import NamedTuple

import pydantic

from edgelift.errors import EdgeliftError, require
from edgelift.trainers.model import Model, Settings

#: Name: the class, below `edgelift.trainers.models`, and the package of the `train` extra that it needs.
MODELS = {
    "popularity": ("baselines.Popularity", None),
    "itemknn": ("baselines.ItemKnn", None),
    "ease": ("baselines.Ease", None),
    "als": ("baselines.Als", "implicit"),
    "biasedmf": ("factorisation.BiasedMf", "torch"),
    "fism": ("factorisation.Fism", "torch"),
    "bpr": ("euclidean.Bpr", "torch"),
    "cml": ("euclidean.Cml", "torch"),
    "hyperml": ("hyperbolic.HyperMl", "torch"),
    "neumf": ("neumf.NeuMf", "torch"),
    "transe": ("euclidean.TransE", "torch"),
    "transh": ("euclidean.TransH", "torch"),
    "distmult": ("euclidean.DistMult", "torch"),
    "rotate": ("euclidean.RotatE", "torch"),
    "mur": ("euclidean.MuR", "torch"),
    "murp": ("hyperbolic.MuRP", "torch"),
    "rotref": ("euclidean.RotRef", "torch"),
    "rotref-hyperbolic": ("hyperbolic.HyperbolicRotRef", "torch"),
    "lightgcn": ("lightgcn.LightGcn", "torch"),
    "sgl": ("contrastive.Sgl", "torch"),
    "nescl": ("contrastive.Nescl", "torch"),
    "kgpl": ("kgpl.Kgpl", "torch"),
    "prehash": ("prehash.PreHash", "torch"),
    "delf-mlp": ("delf.DelfMlp", "torch"),
    "delf-ef": ("delf.DelfEf", "torch"),
}
DEFAULT_MODELS = ("popularity", "itemknn", "als")


class Choice(NamedTuple):
    """A model with its settings, under the name that the user typed."""

    name: str
    kind: type[Model]
    settings: Settings


def choose(text: str) -> Choice:
    """Read `nescl` or `nescl:loss=in:epochs=50`."""
    name, *assignments = (part.strip() for part in text.lower().split(":"))
    if name not in MODELS:
        near = "".join(f" Did you mean `{near}`?" for near in difflib.get_close_matches(name, MODELS, 1))
        raise EdgeliftError(f"There is no model `{name}`.{near} The models are {', '.join(MODELS)}.")
    home, package = MODELS[name]
    if package:
        require(package, "train", f"The model `{name}`")
    module, _, class_name = home.partition(".")
    kind = getattr(importlib.import_module(f"edgelift.trainers.models.{module}"), class_name)
    values = {key.replace("-", "_"): value for key, _, value in (part.partition("=") for part in assignments)}
    try:
        return Choice(":".join([name, *assignments]), kind, kind.Settings(**values))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        problem = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"].lower()
        raise EdgeliftError(
            f"`{fault['loc'][0]}` in `{text}`: {problem}. Write {name}:SETTING=VALUE, "
            f"with any of {', '.join(kind.Settings.model_fields)}."
        ) from error


def choose_several(models: str | Sequence[str]) -> list[Choice]:
    """Read a list of models, or one string of them between commas. `all` is every model."""
    texts = []
    for text in models.split(",") if isinstance(models, str) else models:
        if text.strip().lower() == "all":
            texts += list(MODELS)
        elif text.strip():
            texts.append(text)
    if not texts:
        raise EdgeliftError(f"--models names no model. Give `all` or some of {', '.join(MODELS)}.")
    return list({choice.name: choice for choice in map(choose, texts)}.values())
