import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from edgelift.kernels.sorted_ids import find_in_sorted, sorted_union

IDS = st.sets(st.text("a\0é😀z", max_size=3), max_size=12).map(lambda ids: sorted(ids, key=str.encode))


@settings(deadline=None, derandomize=True)
@given(IDS, IDS)
def test_the_joins_equal_those_of_python_sets(ids, known):
    ours, theirs = pa.array(["cut", *ids], pa.string())[1:], pa.array(known, pa.string())
    assert find_in_sorted(ours, theirs).tolist() == [
        known.index(each) if each in known else -1 for each in ids
    ]
    assert sorted_union(theirs, ours).to_pylist() == sorted({*ids, *known}, key=str.encode)
