"""Text tables: CSV and its relatives, MovieLens' `::` files, and LightGCN's adjacency lines.

Arrow parses a block whose rows are all regular. Any other block goes row by row through `split_rows`, which
is slower but loses only the faulty rows and knows their lines.
"""

import io
import os
import re
from collections.abc import Iterator
from functools import cache, reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from edgelift.data.readers import cells, dialects, limits, published, streams
from edgelift.data.readers.columns import Request, Roles, shorten
from edgelift.data.readers.headers import reject_furniture
from edgelift.data.readers.sheets import Choose, Chunk, Sheet, needed, numbered
from edgelift.data.texts import whole
from edgelift.errors import EdgeliftError

#: What `--columns item=…` says of adjacency lines that all happen to be equally long.
REST_OF_LINE = "rest"

#: Without one of these, no cell of an ASCII block needs trimming. A line feed in a cell needs a quote.
_SPACES = b' \t\v\f\x1c\x1d\x1e\x1f"'
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+'


def text_sheet(path: str, head: bytes, request: Request) -> Sheet | None:
    """Recognise a text table from `head`, its first whole lines. None if they are all blank."""
    encoding = published.encoding(path)
    lines = _lines(streams.decode(path, head, encoding=encoding))[: dialects.SAMPLE_LINES]
    if _wants_adjacency(request, lines, os.path.basename(path)):
        return Sheet(path, ["1", "2"], lambda choose: _adjacency(path, choose), False, is_adjacency=True)
    dialect = dialects.sniff(lines, request)
    if dialect is None:
        return None
    header = dialect.header
    if len(header.names) > limits.COLUMNS:
        raise EdgeliftError(f"{path} has more columns than the limit of {limits.COLUMNS:,}.")

    def chunks(choose: Choose) -> Iterator[Chunk]:
        parser = _Parser(dialect, choose(header.names))
        scale = min(1 + len(header.names) // 50, 7)  # each column of each block has a fixed cost
        blocks = _from_line(streams.line_blocks(path, encoding, scale), dialect.first_line)
        for line, block, is_regular in _whole_rows(blocks, dialect.separator):
            yield parser.parse(block, line, is_regular)

    return Sheet(
        path, header.names, chunks, header.is_present, dialect.sample, dialect.separator, counts=header.counts
    )


class _Parser:
    """Turns blocks of whole rows into chunks."""

    def __init__(self, dialect: dialects.Dialect, roles: Roles) -> None:
        self._names, self._separator, self._roles = dialect.header.names, dialect.separator, roles
        self._wanted = needed(roles, self._names)
        self._is_units_next = dialect.header.has_units_below

    def parse(self, block: bytes, line: int, is_regular: bool) -> Chunk:
        row_by_row = cache(lambda: self._row_by_row(block, line))
        columns = self._with_arrow(block) if is_regular else None
        if columns is None:
            chunk = row_by_row()
        else:
            size = len(columns[self._wanted[0]])
            has_row_per_line = cache(lambda: block.count(b"\n") == size)
            chunk = Chunk(
                size,
                columns,
                self._roles,
                lambda row: f"line {line + row}" if has_row_per_line() else row_by_row().place(row),
            )
        last_line = block[-4096:].rstrip(b"\n\t ,;").rpartition(b"\n")[2].decode(errors="replace")
        last_row = last_line.split(self._separator)
        is_parsed = not chunk.unparsed or dialects.fits(last_row, len(self._names))
        reject_furniture(chunk, self._is_units_next, last_row if is_parsed else [])
        self._is_units_next = False
        return chunk

    def _with_arrow(self, block: bytes) -> dict[str, pa.Array] | None:
        separator, quote = self._separator, self._separator != "::" and '"'
        if separator == "::":
            block, separator = block.replace(b"::", b"\x1f"), "\x1f"
        if separator == " " and (b"  " in block or b"\t" in block or b"\n " in block or block[:1] == b" "):
            return None
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(block),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self._names),
                arrow_csv.ParseOptions(delimiter=separator, quote_char=quote, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(self._wanted, pa.string()),
                    include_columns=self._wanted,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if separator == "\t" and b'"' in block and len(table) != block.count(b"\n"):
            return None  # two stray quotes may have swallowed the rows between them
        columns = {name: whole(table[name]) for name in self._wanted}
        if not block.isascii() or any(space in block for space in _SPACES.replace(separator.encode(), b"")):
            columns = {name: cells.trimmed(column) for name, column in columns.items()}
        if all(column.null_count for column in columns.values()):
            may_be_blank = reduce(pc.and_, (column.is_null() for column in columns.values()))
            if may_be_blank.true_count:
                return None
        return columns

    def _row_by_row(self, block: bytes, line: int) -> Chunk:
        width = len(self._names)
        rows, numbers, unparsed = [], [], []
        lines = _lines(block.decode())
        for start, _, row in dialects.split_rows(lines, self._separator, width):
            if dialects.fits(row, width):
                rows.append(row)
                numbers.append(line + start)
            elif not row[0].startswith("```"):
                found = f"{len(row)} {'cell' if len(row) == 1 else 'cells'} where {width} are expected"
                unparsed.append(f"line {line + start}: {found}: `{shorten(lines[start].strip())}`")
        positions = {name: number for number, name in enumerate(self._names)}
        columns = {
            name: pa.array([row[positions[name]] or None for row in rows], pa.string())
            for name in self._wanted
        }
        return Chunk(len(rows), columns, self._roles, numbered("line", numbers), unparsed)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()


def _from_line(blocks: Iterator[tuple[int, bytes]], first: int) -> Iterator[tuple[int, bytes]]:
    for line, block in blocks:
        if line < first:
            *skipped, block = block.split(b"\n", first - line)
            line += len(skipped)
        if block:
            yield line, block


def _whole_rows(blocks: Iterator[tuple[int, bytes]], separator: str) -> Iterator[tuple[int, bytes, bool]]:
    """Move the blocks' ends out of quoted cells, and say of each block whether its quotes are all CSV's."""
    edge = re.escape(separator.encode()) + rb"\n"
    regular = re.compile(
        rb'(?:[^"]++|(?<![^%b])%b"(?=[%b])|(?<=[^%b])(?<![%b ] )(?<!\A )")*+'
        % (edge, _QUOTED, edge, edge, edge)
    )
    padded = re.compile(_QUOTED + rb'"(?= *[%b])' % edge)
    unclosed = re.compile(_QUOTED + rb"\Z")
    carried, carried_line = b"", 0
    for line, block in blocks:
        if carried:
            line, block = carried_line, carried + block
        position, end, is_regular = 0, len(block), True
        while separator != "::" and b'"' in block:
            found = regular.match(block, position)
            if found is None or (position := found.end()) == len(block):
                break
            if len(block) - position < limits.LINE_BYTES and unclosed.match(block, position):
                end = _row_start(block, position)
                break
            found = padded.match(block, position)
            position, is_regular = found.end() if found else position + 1, False
        if carried := block[end:]:
            carried_line = line + block.count(b"\n", 0, end)
        if end:
            yield line, block[:end], is_regular
    if carried:
        yield carried_line, carried, False


def _row_start(block: bytes, position: int) -> int:
    """Where the row begins that holds `position`: on its line, unless an earlier cell has line breaks too."""
    line_start = start = block.rfind(b"\n", 0, position) + 1
    quotes = block.count(b'"', start, position)
    while quotes % 2 and start:
        end, start = start, block.rfind(b"\n", 0, start - 1) + 1
        quotes += block.count(b'"', start, end)
    return line_start if quotes % 2 else start


def _wants_adjacency(request: Request, lines: list[str], file_name: str) -> bool:
    if "item" not in request.usual or "user" not in request.usual:
        return False
    if request.given.get("item") == REST_OF_LINE and REST_OF_LINE not in lines[0]:
        return True
    return set(request.given.values()) <= {"1", "2", ""} and dialects.is_adjacency(lines, file_name)


def _adjacency(path: str, choose: Choose) -> Iterator[Chunk]:
    roles = choose(["1", "2"])
    for first, block in streams.line_blocks(path):
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([block], pa.string()), "\n").flatten())
        is_sound = pc.match_substring_regex(lines, r"^[0-9 \t]*$")
        unparsed = [
            f"line {first + row}: not a list of whole numbers: `{shorten(text)}`"
            for row in pc.indices_nonzero(pc.invert(is_sound)).to_pylist()
            if not (text := lines[row].as_py()).startswith(("#", "%", "```"))
        ]
        words = pc.ascii_split_whitespace(pc.if_else(is_sound, lines, ""))
        items = pc.list_slice(words, 1)
        owners = pc.list_parent_indices(items)
        columns = {"1": pc.list_element(words, 0).take(owners), "2": items.flatten()}
        yield Chunk(len(owners), columns, roles, numbered("line", pc.add(owners, first)), unparsed)
