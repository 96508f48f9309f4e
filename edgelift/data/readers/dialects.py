"""How a text table is written: its separator, its header, and whether it is a table at all."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgelift.data.readers import limits
from edgelift.data.readers.columns import Request
from edgelift.data.readers.headers import Header, Row, find_header, usual_width

#: In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = ("\t", "::", ",", ";", "|", "\x01", " ")
SAMPLE_LINES = 200

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    #: The number of the line on which the data starts.
    first_line: int
    sample: Sequence[Row]


def sniff(lines: list[str], request: Request) -> Dialect | None:
    """The dialect that gives a known header, else the one that gives the most even rows. None if blank."""
    best: Dialect | None = None
    best_score: tuple[float, ...] = ()
    text = "".join(lines)
    # Decimal commas can make rows as even as the semicolons between them do.
    surer = ("\t", "::", ";") if text.count(";") >= text.count(",") else ("\t", "::")
    for separator in SEPARATORS:
        if separator != " " and separator not in text:
            continue
        parsed = list(split_rows(lines, separator))
        rows = [row[: limits.COLUMNS + 1] for _, _, row in parsed]
        if not rows:
            return None
        header, width = find_header(rows, request), usual_width(rows)
        data = rows[header.start :]
        even = sum(len(row) in (width, len(header.names)) for row in data) / len(data) if data else 1.0
        is_table = len(header.names) > 1 and even >= 0.5
        is_known, roles = header.fit if is_table else (False, 0)
        score = (
            is_known and roles > 0,
            is_table,
            separator != " ",
            roles,
            round(even, 1),
            separator in surer,
        )
        if score > best_score:
            start = parsed[header.start - 1][1] if header.is_present else parsed[header.start][0]
            best, best_score = Dialect(separator, header, start + 1, data), score
        if score[0] and even == 1:
            break
    return best


def is_adjacency(lines: list[str], file_name: str) -> bool:
    """Whether lines are LightGCN's: whole numbers, a user and then all of that user's items."""
    lines = [line.rstrip("\n") for line in lines if line.strip() and not line.startswith(("#", "%"))]
    sound = [line for line in lines if re.fullmatch(r"[0-9 \t]+", line)]
    if len(sound) <= 0.7 * len(lines) or sound[0] != lines[0]:
        return False
    widths = Counter(len(line.split()) for line in sound)
    each_user_once = len({line.split(None, 1)[0] for line in sound}) == len(sound)
    if len(widths) == 1:  # the same as a table, unless it is a test file with one item for each user
        is_named_so = re.fullmatch(r"(train|test|val|valid)\.txt(\.\w+)?", file_name.lower())
        return bool(is_named_so and each_user_once and widths[2] and "\t" not in sound[0])
    if len({line.count("\t") for line in sound}) == 1 and "\t" in sound[0] and " " not in "".join(sound):
        return False  # a table with empty cells
    usual_share = max(widths.values()) / len(sound)  # near 1 in a table that has a few faulty rows
    return usual_share < 0.7 and (each_user_once or len(widths) > 3)


def split_rows(lines: list[str], separator: str, width: int = 0) -> Iterator[tuple[int, int, list[str]]]:
    """Each non-blank row, as the range of `lines` that it takes and its trimmed cells.

    A quote that is not closed as CSV requires, or that would swallow lines into a row of the wrong `width`,
    is an ordinary character. So a title may start with one, and a stray one costs no other row.
    """
    start, patience = 0, 20 * len(lines)
    while start < len(lines):
        line, end = lines[start], start + 1
        row = None
        if '"' in line and separator != "::" and patience > 0:
            following = (lines[number] for number in range(start, len(lines)))
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                row = next(reader)
            except csv.Error:
                row = _split_padded(line, separator)
            else:
                if reader.line_num > 1 and _swallows_rows(
                    row, lines[start : start + reader.line_num], separator, width
                ):
                    row = None
                else:
                    end = start + reader.line_num
            patience -= reader.line_num
        if row is None:
            row = line.split() if separator == " " else line.split(separator)
        row = [cell.strip() for cell in row]
        if any(row):
            yield start, end, row
        start = end


def _swallows_rows(row: Row, lines: list[str], separator: str, width: int) -> bool:
    """Whether a row that takes several lines is really several rows. Many TSV writers never quote."""
    if not width:
        return False
    is_each_a_row = separator == "\t" and all(line.count("\t") == width - 1 for line in lines)
    return not fits(row, width) or (is_each_a_row and width + len(lines) > 4)


def fits(row: Row, width: int) -> bool:
    """Whether a row has `width` cells, not counting further empty ones."""
    return len(row) == width or (len(row) > width and not any(row[width:]))


def _split_padded(line: str, separator: str) -> list[str]:
    """The cells of one line in which only some quotes are CSV's, or spaces follow a closing quote."""
    between = re.escape(separator)
    cells = re.findall(
        rf'(?: {{0,9}}"((?:[^"]|"")*+)" *(?={between}|\n)|([^{between}\n]*))[{between}\n]', line
    )
    return [quoted.replace('""', '"') or as_it_is for quoted, as_it_is in cells]
