import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgelift.data.readers.literals import parse

TEXT = st.text() | st.text("'\"\\,]}(ax\n")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda values: st.lists(values, max_size=4) | st.dictionaries(TEXT, values, max_size=4),
    max_leaves=8,
)


@settings(max_examples=200)
@given(VALUES)
def test_whatever_python_or_json_writes_is_read_back(value):
    for spell in (repr, ascii, json.dumps):
        assert parse(spell([value])) == [value]


def test_python_2_and_trailing_commas():
    assert parse("""{u'a': (1, u"b's",), "c": true,}""") == {"a": [1, "b's"], "c": True}


@pytest.mark.parametrize(
    "text", ["{'a': f(1)}", "{'a': x.y}", "{'a': 1 + 1}", "{'a': 'b", "{'a': '\\x'}", "[" * 9999]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"call|JSON|quote|nested"):
        parse(text)
