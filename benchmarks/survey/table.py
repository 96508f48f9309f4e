"""A survey's results as a Markdown table."""

from collections.abc import Iterable, Sequence

from benchmarks.timing import Timed


def cell(value: Timed | str) -> str:
    if isinstance(value, str):
        return value
    digits = 2 if value.seconds < 1 else 1
    memory = f", {value.peak_mb / 1024:.1f} GB" if value.peak_mb else ""
    return f"{value.seconds:.{digits}f} s{memory}"


def print_table(
    corner: str, columns: Sequence[str], rows: Iterable[tuple[str, Iterable[Timed | str]]]
) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"\n| {' | '.join([corner, *columns])} |\n{'|---' * (len(columns) + 1)}|", flush=True)
    for name, values in rows:
        print(f"| {' | '.join([name, *map(cell, values)])} |", flush=True)
