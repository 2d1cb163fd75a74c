"""Streams a provider's records from a CSV or JSON Lines file."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeAlias

from outbox.audit.listings import EFFECT_ID, Record, UnreadableRecords
from relay.destinations.support.record_fields import RecordFields, RecordReader, fold, is_effect_id

Rows: TypeAlias = Iterator[tuple[int, dict[str, Any]]]

MAX_LINE_CHARS = 2**24
MAX_COLUMNS = 20_000
_SAMPLE_LINES = 1000
_SAMPLE_CHARS = 2**22
_DELIMITERS = ",;\t|"
_COMMENTS = ("#", "//", "```")
_JSON_DOCUMENT = re.compile(r"\[\s*(\{|\]|$)|\{\s*$")
_FOOTER = re.compile(r"(#|(grand |sub)?totals?:?|sum:?|end of|\(?\d+ rows?\)?)( |$)", re.IGNORECASE)
_RULER = re.compile(r"[-+=: ]+")


class Export:
    """A file of the provider's records, which can be iterated over.

    `id_field` or `key_field` names the field with the effect's id or key, and `ref_field` the one
    with the record's own id. Only records whose fields have the values in `where` count.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        id_field: str | None = None,
        key_field: str | None = None,
        ref_field: str | None = None,
        where: Mapping[str, str | list[str]] = {},
    ) -> None:
        self.path = Path(path)
        self._fields = RecordFields(
            id_field=id_field, key_field=key_field, ref_field=ref_field, where=dict(where)
        )

    @property
    def saved_at(self) -> float:
        return self.path.stat().st_mtime

    def __iter__(self) -> Iterator[Record]:
        try:
            # Ids are ASCII, so the encoding of names and notes beside them does not matter.
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                yield from _records(_lines(file), self._fields)
        except OSError as error:
            raise UnreadableRecords(f"Cannot read {self.path}: {error.strerror}.") from None
        except UnreadableRecords as error:
            raise UnreadableRecords(f"{self.path}: {error}") from None


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
        if "\0" in line:
            raise UnreadableRecords(
                f"Line {number} has a NUL byte, so this is not UTF-8 text but perhaps UTF-16, "
                "Excel or compressed. Save it as CSV UTF-8, or unpack it."
            )
        if len(line) == MAX_LINE_CHARS:
            raise UnreadableRecords(
                f"Line {number} has over {MAX_LINE_CHARS:,} characters. Put one record on a line."
            )
        yield line.lstrip("\ufeff").rstrip("\x1a")  # files that were joined, or saved on DOS


def _head(lines: Iterator[str]) -> list[str]:
    """Take the file's first lines, from which its format is detected.

    It stops after `_SAMPLE_LINES` lines, or sooner once they exceed `_SAMPLE_CHARS` characters.
    """
    head, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARS:
            break
    return head


def _records(lines: Iterator[str], fields: RecordFields) -> Iterator[Record]:
    head = _head(lines)
    if not (filled := list(filter(None, map(str.strip, head)))):
        raise UnreadableRecords("It is empty. Export it again.")
    first = next((text for text in filled if not text.startswith(_COMMENTS)), "")
    if _JSON_DOCUMENT.match(first):
        raise UnreadableRecords(
            "It is one JSON document. Give one record on a line, as `jq -c '.[]'` writes."
        )
    if re.match(r'\{\s*["}]', first):
        rows = _json_rows(chain(head, lines))
    else:
        rows = _csv_rows(chain(head, lines), _layout(head, fields))
    if not (sample := list(islice(rows, len(head)))):
        return
    reader = RecordReader(fields, [row for _, row in sample])
    for number, row in chain(sample, rows):
        if record := reader.read(row, f"line {number}"):
            yield record
    reader.check_identifying_field()


def _json_rows(lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()) or text.startswith(_COMMENTS):
            continue
        try:
            record, problem = json.loads(text), ""  # unlike msgspec, it reads pandas's NaN
        except (ValueError, RecursionError) as error:
            record, problem = None, f" ({getattr(error, 'msg', error)})"
        if not isinstance(record, dict):
            raise UnreadableRecords(
                f"Line {number} is not one JSON object{problem}. Correct it, or export again."
            )
        yield number, record


class _Layout(NamedTuple):
    """How a CSV file is laid out: its delimiter, its header and its column names."""

    delimiter: str
    header_line: int  # 0 if there is none
    names: list[str]
    column: int  # the index of the column with the effect's id or key


def _layout(head: Sequence[str], fields: RecordFields) -> _Layout:
    """Detect the delimiter and header of a CSV file from its first lines.

    Of the delimiters that give a column with the effect's id or key, the one that gives the most
    columns is chosen.
    """
    samples = {delimiter: _sample_rows(head, delimiter) for delimiter in _DELIMITERS}
    found = [
        layout
        for delimiter, rows in samples.items()
        if (layout := _find_header(rows, delimiter, fields.identifying_field))
    ]
    # If no column identifies effects, use the widest early row, whose names the error will list.
    candidates = found or [
        _Layout(delimiter, number, row, 0)
        for delimiter, rows in samples.items()
        for number, row in rows[:20]
    ]
    return max(
        candidates, key=lambda layout: _count_filled(layout.names), default=_Layout(",", 0, [], 0)
    )


def _sample_rows(head: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    rows = []
    with suppress(UnreadableRecords):  # a wrong delimiter, or the sample ends inside quotes
        for numbered in _split_csv(head, delimiter):
            rows.append(numbered)
    return rows


def _find_header(
    rows: Sequence[tuple[int, list[str]]], delimiter: str, identifying_field: str | None
) -> _Layout | None:
    """Find the CSV header row, and the column that has the effect's id or key, or return None.

    `identifying_field` is that column's name, if the user gave it. Otherwise the first column that
    holds an effect's id is used. Titles and notes may precede the header.
    """
    for index, (number, row) in enumerate(rows):
        for column, cell in enumerate(row):
            if identifying_field and fold(cell) == fold(identifying_field):
                return _Layout(delimiter, number, row, column)
            if not identifying_field and is_effect_id(cell):
                above = [(n, r) for n, r in rows[:index] if _count_filled(r[column : column + 1])]
                if not above:
                    return _Layout(delimiter, 0, [""] * len(row), column)
                line, names = max(above, key=lambda numbered: _likeness_to_header(*numbered))
                return _Layout(delimiter, line, names, column)
    return None


def _likeness_to_header(number: int, row: list[str]) -> tuple[int, int]:
    """Return a sort key for how much `row`, at line `number`, looks like a CSV header.

    More cells with letters and no digits score higher. In a tie, the later row wins.
    """
    words = sum(any(map(str.isalpha, cell)) and not re.search(r"\d", cell) for cell in row)
    return words, number


def _csv_rows(lines: Iterable[str], layout: _Layout) -> Rows:
    names: list[str] = []
    for n, cell in enumerate(layout.names, 1):
        name = cell.strip()
        names.append(name if name and name not in names else f"{name} (column {n})".strip())
    header, width, column = [cell.strip() for cell in layout.names], len(names), layout.column
    for number, row in _split_csv(lines, layout.delimiter):
        if number <= layout.header_line:
            continue
        named = row[column].strip() if column < len(row) else ""
        if not is_effect_id(named):
            if row[:width] == header or named == header[column] != "" or _is_remark(row, width):
                continue
            if len(row) != width and any(EFFECT_ID.search(cell.lower()) for cell in row):
                raise UnreadableRecords(
                    f"Line {number} has {len(row)} cells where the header has {width}, and its id "
                    f"is out of place. Quote the cells that hold a {layout.delimiter!r}."
                )
        yield number, dict(zip(names, chain(row, [""] * width), strict=False))


def _split_csv(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each CSV row that is not blank, with the number of the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                raise UnreadableRecords(
                    f"Line {start} has over {MAX_COLUMNS:,} columns. Put one record on a line."
                )
            if any(map(str.strip, row)):
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableRecords(
            f"The row from line {start} is not valid CSV ({error}). Check its quotes."
        ) from None


def _is_remark(row: list[str], width: int) -> bool:
    """Return whether a CSV row is a total, a line of dashes or a note, and not a record."""
    text = " ".join(row).strip()
    if EFFECT_ID.search(text.lower()):
        return False
    return bool(_FOOTER.match(text) or _RULER.fullmatch(text) or len(row) == 1 < width)


def _count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
