"""Times as people write them. The unit of numbers and the order of day and month hold for a whole file."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from edgelift.data.readers import cells
from edgelift.data.readers.columns import bare, shorten
from edgelift.data.readers.sheets import Chunk
from edgelift.data.schema import TIME
from edgelift.errors import EdgeliftError

SECOND = 10**6
DAY = 86_400 * SECOND
#: Microseconds in each unit. `excel` counts days from the end of 1899.
UNITS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001, "excel": DAY}
ORDERS = ("dmy", "mdy", "ymd")

_TO_TIME = pc.CastOptions(TIME, allow_time_truncate=True)
_YEAR_1, _YEAR_10000 = -719_162 * DAY, 2_932_897 * DAY
_EXCEL_1970 = 25_569
_LATEST = 7.3e15  # in microseconds, about the year 2200
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6}
_ZONES |= {"pst": -8, "pdt": -7, "cet": 1, "cest": 2, "jst": 9}
_CLOCK = (
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*"
    rf"({'|'.join(_ZONES)})?\s*(?:([+-])(\d\d?):?(\d\d)?\b)?"
)
_ANY_CLOCK = re.sub(r"\((?!\?)", "(?:", _CLOCK)
_NOISE = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b|\b(at|of)\b|\(.*\)|[年月日]"
)


def split_spelling(given: str) -> tuple[str, str]:
    """Part `date:dmy` into the column and its spelling. Either may be empty."""
    column, colon, spelling = given.rpartition(":")
    return (column, spelling.lower()) if colon and spelling.lower() in (*UNITS, *ORDERS) else (given, "")


class TimeReader:
    """Reads one source's times. `reread` gives its chunks again, to look ahead for a telling date."""

    def __init__(self, source: str, spelling: str, reread: Callable[[], Iterator[Chunk]]) -> None:
        self._source, self._reread = source, reread
        self._unit = spelling if spelling in UNITS else ""
        self._order = spelling if spelling in ORDERS else ""
        self._is_order_told = bool(self._order)
        self._readings = _Readings()
        #: Numbers below this many microseconds, unless they are tiny, are dates in a coarser unit.
        self._floor = 0.0

    def read(self, chunk: Chunk) -> pa.Array:
        """Times in UTC, which is assumed where no zone is given. An unreadable one makes a row malformed."""
        name, values = _column(chunk)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return _within_calendar(chunk, name, pc.cast(values, options=_TO_TIME))
        if pa.types.is_floating(values.type):
            values = cells.keep(values, pc.invert(pc.is_nan(values)))
        if values.null_count == len(values):
            return pa.nulls(len(values), TIME)
        numbers = _as_numbers(values)
        if numbers is None:
            values = _without_missing(cells.strings(values))
            times = self._from_mixed(values, name)
        else:
            times = self._from_numbers(numbers)
        if times.null_count > values.null_count:
            spellings = "|".join((*ORDERS, *UNITS))
            fault = f"is not a time, or not spelt like the others (--columns time={bare(name)}:{spellings})"
            chunk.reject(pc.and_(values.is_valid(), times.is_null()), name, fault, values)
        return _within_calendar(chunk, name, times)

    def _from_mixed(self, texts: pa.Array, name: str) -> pa.Array:
        for kind in (pa.timestamp("us"), TIME):
            try:  # ISO 8601. A failed cast is slow, so a few values go first.
                texts[:20].cast(kind)
                return texts.cast(kind).cast(TIME)
            except pa.ArrowInvalid:
                pass
        texts = pc.replace_substring_regex(
            texts, r"^(\d{1,3})[,. ](\d{3})[,. ](\d{3})[,. ](\d{3})", r"\1\2\3\4"
        )
        is_number = pc.match_substring_regex(texts, r"^-?\d{1,19}([.,]\d+)?([eE]\+?\d\d?)?$")
        times = self._from_dates(cells.keep(texts, pc.invert(is_number)), name)
        if is_number.true_count:
            numbers = _as_numbers(pc.replace_substring(cells.keep(texts, is_number), ",", "."))
            times = pc.coalesce(times, self._from_numbers(numbers))
        return times

    def _from_numbers(self, numbers: pa.Array) -> pa.Array:
        floats = numbers.cast(pa.float64(), safe=False)
        if not self._unit:
            self._unit = "digits" if self._is_order_told else _guess_unit(floats)
            if (
                self._unit in ("ms", "us", "ns")
                and pc.approximate_median(floats).as_py() * UNITS[self._unit] > 3e14
            ):
                self._floor = 1e13
        if not self._unit:  # nothing but zeros and negative numbers so far
            return (
                pc.multiply(cells.keep(floats, pc.greater(floats, -1e9)), 1e6)
                .cast(pa.int64(), safe=False)
                .cast(TIME)
            )
        if self._unit == "digits":
            return cells.map_distinct(
                floats, lambda number: _from_digits(number, self._order), pa.int64()
            ).cast(TIME)
        if self._unit == "excel":  # to the millisecond, since a fraction of a day is not exact
            micros = pc.multiply(pc.round(pc.multiply(pc.subtract(floats, _EXCEL_1970), DAY / 1000)), 1000.0)
        else:
            micros = pc.multiply(floats, float(UNITS[self._unit]))
        fits = pc.less(pc.abs(micros), _LATEST)
        if self._floor:
            fits = pc.and_(fits, pc.or_(pc.greater(pc.abs(micros), self._floor), pc.less(floats, 1e8)))
        if self._unit == "ns" and pa.types.is_integer(numbers.type):
            return cells.keep(pc.divide(numbers, 1000), fits).cast(pa.int64()).cast(TIME)
        return pc.round(cells.keep(micros, fits)).cast(pa.int64()).cast(TIME)

    def _from_dates(self, texts: pa.Array, name: str) -> pa.Array:
        """Dates and clock times are parsed apart, because each takes few distinct values."""
        distinct = texts.dictionary_encode()
        dates, clocks = _dates_and_clocks(distinct.dictionary)
        if not self._is_order_told:
            self._order = self._find_order(dates, name)
        days = cells.map_distinct(dates, lambda date: _day(date, self._order or "dmy"), pa.int64())
        offsets = cells.map_distinct(clocks, _time_of_day, pa.int64())
        return pc.add(pc.multiply(days, DAY), offsets).cast(TIME).take(distinct.indices)

    def _find_order(self, dates: pa.Array, name: str) -> str:
        """Whether the day or the month comes first; empty while it makes no difference."""
        readings = self._readings
        readings.add(dates)
        if readings.either and not readings.only:
            for chunk in self._reread():
                if chunk.size and chunk.roles["time"]:
                    readings.add(_dates_and_clocks(cells.strings(_column(chunk)[1]).unique())[0])
                if readings.only:
                    break
        if len(readings.only) == 1 or not (readings.only or readings.either):
            return next(iter(readings.only), "")
        if readings.only:
            problem = f"has both `{readings.only['dmy']}` and `{readings.only['mdy']}`"
        else:
            problem = f"has dates such as `{readings.either}`, whose day could come first or second"
        raise EdgeliftError(
            f"{self._source}: column `{bare(name)}` {problem}. "
            f"Say which with --columns time={bare(name)}:dmy or time={bare(name)}:mdy."
        )


class _Readings:
    """Examples of dates that can be read in only one order, and of one that can be read in either."""

    def __init__(self) -> None:
        self.only: dict[str, str] = {}
        self.either = ""

    def add(self, dates: pa.Array) -> None:
        for date in dates.unique().drop_null().to_pylist():
            day_first, month_first = _day(date, "dmy"), _day(date, "mdy")
            if day_first == month_first:
                continue
            if day_first is not None and month_first is not None:
                self.either = self.either or shorten(date.strip())
            elif (order := "mdy" if day_first is None else "dmy") not in self.only:
                self.only[order] = shorten(date.strip())


def _within_calendar(chunk: Chunk, name: str, times: pa.Array) -> pa.Array:
    micros = times.cast(pa.int64())
    is_outside = pc.or_(pc.less(micros, _YEAR_1), pc.greater_equal(micros, _YEAR_10000))
    chunk.reject(is_outside, name, "microseconds from 1970 is outside the years 1 to 9999", micros)
    return times


def _column(chunk: Chunk) -> tuple[str, pa.Array]:
    """The time's column. Of two, the first is the date if the second holds only the time of day."""
    *others, name = chunk.roles["time"]
    values = cells.scalars(chunk, name)
    if others:
        clocks = cells.strings(values)
        is_clock = pc.match_substring_regex(clocks, f"^{_ANY_CLOCK}$", ignore_case=True)
        if is_clock.true_count >= is_clock.false_count:
            dates = cells.strings(cells.scalars(chunk, others[0]))
            dates = pc.replace_substring_regex(dates, r"[ T]00:00:00[.0]*$", "")
            return others[0], pc.coalesce(pc.binary_join_element_wise(dates, clocks, " "), dates)
    return name, values


def _as_numbers(values: pa.Array) -> pa.Array | None:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values
    for kind in (pa.int64(), pa.float64()):
        try:
            values[:20].cast(kind)
            numbers = values.cast(kind)
        except pa.ArrowException:
            continue
        return None if pc.is_nan(numbers).true_count else numbers
    return None


def _without_missing(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    missing = pa.array([*cells.MISSING, "0000-00-00", "0000-00-00 00:00:00"])
    return cells.keep(texts, pc.invert(pc.is_in(pc.ascii_lower(texts), missing)))


def _guess_unit(numbers: pa.Array) -> str:
    """The unit that makes plausible dates of the numbers. Counters are seconds, which keeps their order."""
    positive = numbers.filter(pc.greater(numbers, 0.0))
    if not len(positive):
        return ""
    low, middle, high = pc.quantile(positive, [0.05, 0.5, 0.95], interpolation="nearest").to_pylist()
    if all(_from_digits(number, "") is not None for number in (low, middle, high)):
        return "digits"
    if low > 30_000 and high < 60_000:
        return "excel"
    return "s" if middle < 1e10 else "ms" if middle < 1e13 else "us" if middle < 1e16 else "ns"


def _from_digits(number: float, order: str) -> int | None:
    """Microseconds from 20240131, 202401312359 or 20240131235959."""
    digits = f"{number:08.0f}"
    if not digits.isdecimal() or len(digits) not in (8, 12, 14):
        return None
    if order in ("dmy", "mdy"):
        day = _day(f"{digits[:2]}/{digits[2:4]}/{digits[4:8]}", order)
    else:
        day = _day(f"{digits[:4]}/{digits[4:6]}/{digits[6:8]}", "ymd") if "1900" < digits < "2100" else None
    clock = _time_of_day(f"{digits[8:10] or 0}:{digits[10:12] or '00'}:{digits[12:] or '00'}")
    return None if day is None or clock is None else day * DAY + clock


def _dates_and_clocks(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    texts = pc.ascii_lower(cells.keep(texts, pc.less(pc.binary_length(texts), 100)))
    dates = pc.replace_substring_regex(texts, _ANY_CLOCK, " ", max_replacements=1)
    clocks = pc.struct_field(pc.extract_regex(texts, f"(?P<clock>{_ANY_CLOCK})"), [0])
    return dates, clocks.fill_null("0:00")


@lru_cache(maxsize=2**15)
def _day(date: str, order: str) -> int | None:
    """Days since 1970. `order` settles only what the date itself leaves open."""
    date = _NOISE.sub(" ", unicodedata.normalize("NFKC", date))
    parts = re.findall(r"\d+|[^\W\d_]+", date)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return None
    if parts[0].isdecimal() and len(parts[0]) == 4:
        order = "ymd"
    elif not parts[0].isdecimal() or re.fullmatch(r"\d\d \d\d?, \d{4}\s*", date):  # Amazon's `06 17, 2018`
        order = "mdy"
    elif not parts[1].isdecimal() and order != "ymd":
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    month = next(
        (str(n) for n, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month)), month
    )
    try:
        century = {2: 1900 if int(year) > 68 else 2000, 4: 0}[len(year)]
        return (datetime.date(century + int(year), int(month), int(day)) - datetime.date(1970, 1, 1)).days
    except (KeyError, ValueError, OverflowError):
        return None


@lru_cache(maxsize=2**17)
def _time_of_day(clock: str) -> int | None:
    """Microseconds from the date's midnight in UTC."""
    found = re.fullmatch(_CLOCK, clock)
    if not found:
        return None
    hours, minutes, seconds, fraction, half, zone, sign, zone_hours, zone_minutes = found.groups("")
    if int(hours) > (12 if half else 24) or int(minutes) > 59 or int(seconds or 0) > 60:
        return None
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    ahead = 60 * _ZONES.get(zone, 0) + int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    whole = 60 * (60 * hour + int(minutes) - ahead) + int(seconds or 0)
    return whole * SECOND + int(fraction[:6].ljust(6, "0"))
