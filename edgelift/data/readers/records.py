"""JSON: a record on each line, also in Python's spelling, or one document that holds the records."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec

from edgelift.data.readers import limits, literals, streams
from edgelift.data.readers.columns import Request, Roles, listing, shorten
from edgelift.data.readers.sheets import Choose, Chunk, Sheet, needed, numbered
from edgelift.errors import EdgeliftError

Blocks = Callable[[], Iterator[tuple[int, bytes]]]

_NOT_DATA = re.compile(rb"\s*(//|#|```|[\[\]],?\s*$|$)")
_ONE_RECORD_A_LINE = bytes.maketrans(b"\n\0", b" \n")
_ANY_RECORD = msgspec.json.Decoder(dict[str, msgspec.Raw])


def is_json(head: bytes) -> bool:
    """Whether a file starts like JSON. A damaged first line does not hide the records that follow."""
    lines = _first_lines(head)
    if lines and re.match(rb"""\s*(\{\s*(["'}]|u'|$)|\[\s*([\[{\]]|$))""", lines[0]):
        return True
    return 2 * sum(line.startswith((b'{"', b"{'")) for line in lines) >= max(len(lines), 1)


def json_sheet(path: str, head: bytes, request: Request) -> Sheet:
    lines = _first_lines(head)
    is_record = [re.match(rb" ?\{.*\},?\s*$", line) is not None for line in lines]
    opens_document = re.match(rb"\s*(\[|\{\s*\n|\{[^\n]*[\[{]\s*\n)", head)
    has_more = len(lines) > 1 and (is_record[0] or 2 * sum(is_record) >= len(lines))
    if has_more and not opens_document:
        blocks, word = (lambda: streams.line_blocks(path)), "line"
    else:
        blocks, word = _document(path, request), "record"
    return Sheet(path, [], lambda choose: _chunks(path, blocks, word, choose))


def _first_lines(head: bytes) -> list[bytes]:
    lines = head.split(b"\n", 50)[:50]
    return [line for line in lines if line.strip() and not line.lstrip().startswith((b"//", b"#", b"```"))]


def _chunks(path: str, blocks: Blocks, word: str, choose: Choose) -> Iterator[Chunk]:
    parser = _Parser(path, word, choose)
    for first, block in blocks():
        yield parser.parse(block, first)


class _Parser:
    """Turns blocks of records into chunks. Their keys may differ, and new ones may come late."""

    def __init__(self, path: str, word: str, choose: Choose) -> None:
        self._path, self._word, self._choose = path, word, choose
        self._names: list[str] = []
        self._roles: Roles = {}
        self._wanted: list[str] = []
        self._decoder: msgspec.json.Decoder[Any] | None = None

    def parse(self, block: bytes, first: int) -> Chunk:
        """Decode only the wanted members, straight from the block, unless a line needs more care."""
        try:
            records = self._decode(block)
        except (msgspec.DecodeError, RecursionError, ValueError):
            return self._line_by_line(block, first)
        if not records:
            return self._line_by_line(block, first) if block.strip() else Chunk(0, {}, {}, str)
        columns = {name: list(map(attrgetter(f"f{n}"), records)) for n, name in enumerate(self._wanted)}
        starts = cache(lambda: [first + n for n, line in enumerate(block.split(b"\n")) if line.strip()])
        size = len(records)

        def place(row: int) -> str:
            return (
                f"{self._word} {starts()[row]}"
                if len(starts()) == size
                else f"record {row + 1} from line {first}"
            )

        return Chunk(size, columns, self._roles, place)

    def _decode(self, block: bytes) -> list[Any]:
        if self._decoder:
            try:
                return self._decoder.decode_lines(block)
            except msgspec.ValidationError:
                pass  # perhaps a key that has not been seen before
        self._learn(_ANY_RECORD.decode_lines(block))
        return self._decoder.decode_lines(block) if self._decoder else []

    def _learn(self, records: Sequence[dict[Any, Any]]) -> None:
        """Take note of new keys, and choose the columns again if there are any."""
        layouts = dict.fromkeys(map(tuple, records))
        keys = (key for layout in layouts for key in layout if isinstance(key, str))
        names = list(dict.fromkeys([*self._names, *keys]))
        if len(names) > limits.COLUMNS:
            raise EdgeliftError(f"{self._path} has records with over {limits.COLUMNS:,} different keys.")
        if names == self._names and (self._roles or not records):
            return
        roles = self._choose(names)
        for role, before in self._roles.items():
            if not set(before) <= set(roles.get(role, before)):
                raise EdgeliftError(
                    f"{self._path} gives the {role} as {listing(before)} at first and as "
                    f"{listing(roles[role])} later. Give each kind of record a file of its own, or name "
                    "the column to read."
                )
        self._names, self._roles = names, roles
        self._wanted = needed(self._roles, names)
        self._decoder = _decoder(self._wanted, [name for name in names if name not in self._wanted])

    def _line_by_line(self, block: bytes, first: int) -> Chunk:
        records, numbers, unparsed = [], [], []
        for number, line in enumerate(block.split(b"\n"), first):
            if line.startswith(b"{") or not _NOT_DATA.match(line):
                text = line.decode().strip().lstrip("\ufeff").removesuffix(",")
                try:
                    record = literals.parse(text)
                    if not isinstance(record, dict):
                        raise ValueError("not an object with keys")
                except ValueError as error:
                    unparsed.append(f"{self._word} {number}: {error}: `{shorten(text)}`")
                else:
                    records.append(record)
                    numbers.append(number)
        self._learn(records)
        columns = {name: [record.get(name) for record in records] for name in self._wanted}
        return Chunk(len(records), columns, self._roles, numbered(self._word, numbers), unparsed)


def _decoder(wanted: list[str], skipped: list[str]) -> msgspec.json.Decoder[Any] | None:
    """A decoder of records whose wanted members become `f0`, `f1`, …, and which fails on any new key."""
    names = {f"f{number}": name for number, name in enumerate(wanted + skipped)}
    if len(skipped) > 200 or re.search(r'["\\\x00-\x1f\ud800-\udfff]', "".join(names.values())):
        return None  # every record would hold a slot for each key, or msgspec cannot name one
    kinds = [Any] * len(wanted) + [msgspec.Raw] * len(skipped)
    fields: list[Any] = [(field, kind, None) for field, kind in zip(names, kinds, strict=True)]
    record = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(record)


def _document(path: str, request: Request) -> Blocks:
    """The records of a JSON document, as blocks with a record on each line."""
    with streams.open_stream(path) as stream:
        content = stream.read_all().removeprefix(streams.BYTE_ORDER_MARK)
    if not content.isascii():
        streams.decode(path, content)
    records: Sequence[bytes | msgspec.Raw]
    try:
        records = msgspec.json.decode(content, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        values = _records_in(_parse_document(path, content.decode()), request)
        records = [json.dumps(record, default=list).encode() for record in values]
    step = max(1, limits.BLOCK_BYTES * len(records) // len(content))

    def blocks() -> Iterator[tuple[int, bytes]]:
        for start in range(0, len(records), step):
            # JSON holds no bare NUL, so it can stand between records while their own line breaks go.
            yield start + 1, b"\0".join(records[start : start + step]).translate(_ONE_RECORD_A_LINE)

    return blocks


def _parse_document(path: str, text: str) -> Any:
    """The value in a document, or the list of its values where several follow each other."""
    text = re.sub(r"(?m)^[ \t]*(//|```).*", "", text)
    decoder, space, values = json.JSONDecoder(strict=False), re.compile(r"[\s,]*"), []
    position = len(text) - len(text.lstrip())
    try:
        while position < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            position += len(space.match(text, position)[0])  # type: ignore[index]
    except RecursionError:
        raise EdgeliftError(f"{path} is nested more deeply than the limit of {limits.NESTING}.") from None
    except ValueError as error:
        try:
            return literals.parse(text)
        except ValueError:
            raise EdgeliftError(f"{path} is not valid JSON, or is cut short: {error}.") from None
    return values[0] if len(values) == 1 else values


def _records_in(value: Any, request: Request) -> list[Any]:
    """The records in a list, in a wrapper such as `{"data": [...]}`, or in one of pandas' layouts."""
    if not isinstance(value, dict):
        return list(value) if isinstance(value, list | tuple) else [value]
    members, names = list(value.values()), [str(name) for name in value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        columns = [str(name) for name in value["columns"]]
        return [
            dict(zip(columns, row, strict=False)) if isinstance(row, list) else row for row in value["data"]
        ]
    if request.recognises(names)[0]:
        if all(isinstance(member, dict) for member in members):
            rows = dict.fromkeys(row for member in members for row in member)
            return [{name: member.get(row) for name, member in value.items()} for row in rows]
        if all(isinstance(member, list) and len(member) == len(members[0]) for member in members):
            return [dict(zip(names, row, strict=True)) for row in zip(*members, strict=True)]
        return [value]
    tables = [
        member for member in members if isinstance(member, list) and member and isinstance(member[0], dict)
    ]
    if tables:
        fits = [request.recognises([str(name) for name in table[0]]) for table in tables]
        if fits.count(max(fits)) == 1:
            return list(tables[fits.index(max(fits))])
    elif isinstance(value.get("data"), dict):
        return _records_in(value["data"], request)
    elif members and all(isinstance(member, dict) for member in members):  # records under their ids
        return [{"id": name, **member} for name, member in zip(names, members, strict=True)]
    elif members and all(isinstance(member, list) for member in members) and "vector" in request.usual:
        return [{"id": name, "vector": member} for name, member in zip(names, members, strict=True)]
    return [value]
