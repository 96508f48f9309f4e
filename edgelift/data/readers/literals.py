"""One value from JSON, or from the Python spelling that Amazon's 2014 files and pandas' CSVs use."""

import ast
import json
import warnings
from typing import Any

import msgspec

from edgelift.data.readers import limits

_decode = msgspec.json.Decoder().decode


def parse(text: str) -> Any:
    """The value that `text` spells, or a ValueError that says why there is none. Nothing is ever run."""
    try:
        if '"' not in text and "\\" not in text:
            text_as_json = text.replace("'", '"')  # the same value, and twenty times faster to parse
        else:
            text_as_json = text
        try:
            return _decode(text_as_json)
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
            return ast.literal_eval(text.strip())
    except (SyntaxError, TypeError, OverflowError):
        raise ValueError(fault) from None
    except ValueError:
        raise ValueError("holds a name, a call or another expression where only values may stand") from None
