"""One value from JSON, or from the Python spelling that Amazon's 2014 files and pandas' CSVs use."""

import ast
import json
import re
import warnings
from typing import Any

import msgspec

from edgelift.data.readers import limits

_decode = msgspec.json.Decoder().decode
_WORDS = {"true": True, "false": False, "null": None, "nan": None, "NaN": None}


class _Words(ast.NodeTransformer):
    """JSON's and pandas' words for values, which are names to Python."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_WORDS[node.id]) if node.id in _WORDS else node


def parse(text: str) -> Any:
    """The value that `text` spells, or a ValueError that says why there is none. Nothing is ever run."""
    try:
        # With no other quotes or escapes, a Python literal becomes JSON, which parses twenty times faster.
        is_simple = '"' not in text and "\\" not in text
        try:
            return _decode(text.replace("'", '"') if is_simple else text)
        except msgspec.DecodeError:
            return _parse_leniently(text)
    except (RecursionError, MemoryError):
        raise ValueError("nested too deeply") from None


def _parse_leniently(text: str) -> Any:
    try:
        return json.loads(text, strict=False)  # NaN, raw tabs and half an emoji
    except ValueError as error:
        fault = f"not valid JSON ({getattr(error, 'msg', 'a number is too long')})"
    if len(text) > limits.PYTHON_LITERAL_BYTES:
        raise ValueError(f"{fault}, and over the limit of 1 MiB for a Python literal")
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes such as \d
            tree = ast.parse(text.strip(), mode="eval")
        has_words = re.search(r"[:,\[] *(true|false|null|nan|NaN)\b", text)
        return ast.literal_eval(_Words().visit(tree) if has_words else tree)
    except (SyntaxError, TypeError, OverflowError):
        raise ValueError(fault) from None
    except ValueError:
        raise ValueError("holds a name, a call or another expression where only values may stand") from None
