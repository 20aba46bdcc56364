"""Split a text file into cells."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.files.cells import decimal_marks, parse_number, unescape
from elliptope.files.sheet import Sheet
from elliptope.runtime.memory import require_memory

if TYPE_CHECKING:
    import pandas as pd

_HEAD_CELLS = 3000
"""About this many cells, where the titles and labels are, keep their spelling. pandas reads the rest in bulk."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PEEK_BYTES = 2**21
_GAPS = ["", "NA", "NaN", "nan"]
_NUMBER = r"[-+−(]*[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%)*]*"
_BEFORE_NUMBER = {mark: re.compile(rf"[{mark}] ?{_NUMBER} ?(?:[{mark}]|$)") for mark in "\t;,|"}
_BEFORE_NUMBER[" "] = re.compile(r"(?:^| )[-+−.]*[0-9][-+0-9.eE%]* [-+−.]*[0-9][-+0-9.eE%]*(?: |$)")
_LABEL = re.compile(r"0[0-9]|[0-9]{16}|.*[^-+.,0-9eE ]")


def peek_width(path: Path) -> int:
    """Count the cells in the widest of the first rows, without reading the whole file."""
    with path.open("rb") as file:
        # Any reading of the bytes will do for counting, and the cut may fall inside a character.
        text = file.read(_PEEK_BYTES).decode("latin-1").replace("\0", "").replace("\r", "\n")
    return max(map(len, itertools.islice(_records(_Lines(text), _delimiter(text)), 10)), default=0)


def read_delimited(path: Path) -> Sheet:
    require_memory(6 * path.stat().st_size, f"Reading {path}", "Save the numbers as .npy, which takes less.")
    text = _decode(path.read_bytes(), path)
    if text.startswith("[["):  # Nested lists, as Python, NumPy and JSON print them.
        text = re.sub(r"\][],\s]*", "\n", text.replace("\n", " ")).replace("[", "")
    delimiter, lines = _delimiter(text), _Lines(text)
    records, head, cells = _records(lines, delimiter), [], 0
    for record in records:
        head.append(record)
        cells += len(record) - record.count("")
        if cells > _HEAD_CELLS and len(head) >= 3:
            break
    if delimiter == " ":
        _uncomment(head)
    _indent_short_header(head)
    marks = decimal_marks(itertools.chain.from_iterable(record[:50] for record in head))
    mark = marks.pop() if len(marks) == 1 else None
    if mark is None and delimiter == ";" and "." not in text:
        mark = ","

    body = _read_in_bulk(text, lines.position, delimiter, mark, head)
    if body is None:
        head += records
    height = len(head) + (0 if body is None else len(body))
    sheet = Sheet.blank(str(path), None, mark, height, max(map(len, head), default=0))
    for row, record in enumerate(head):
        sheet.fill((row, slice(len(record))), _unescaped(record))
    if body is not None:
        below = slice(len(head), None)
        numeric = np.array([dtype.kind in "fiu" for dtype in body.dtypes])
        sheet.fill_numbers((below, np.flatnonzero(numeric)), body.loc[:, numeric].to_numpy(np.float64))
        for column in np.flatnonzero(~numeric).tolist():
            texts = list(map(str, body[column].to_numpy(object, na_value="").tolist()))
            sheet.fill((below, column), _unescaped(texts))
    return sheet


def _unescaped(texts: list[str]) -> list[str]:
    return list(map(unescape, texts)) if "'" in "".join(texts) else texts


class _Lines:
    """The lines of a text, with the position reached. Unlike StringIO, it makes no copy."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        start = self.position
        if start == len(self.text):
            raise StopIteration
        self.position = self.text.find("\n", start) + 1 or len(self.text)
        return self.text[start : self.position]


def _decode(raw: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    # The library ranks encodings by how the text looks, and takes UTF-8 with one minus sign for Windows-1252.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8 or as .xlsx.")
    text = str(match).replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _delimiter(text: str) -> str:
    lines = itertools.islice((line for line in _Lines(text) if not line.isspace() and not line.startswith("# ")), 40)
    unquoted = re.sub(r'"[^"]*"', lambda match: "0" if re.fullmatch(_NUMBER, match[0][1:-1]) else "x", "".join(lines))
    sample = [re.sub(" +{.*| +", " ", line[:400]).strip(" ") for line in unquoted.split("\n")]
    # Titles, long labels and decimal commas mislead the library, so it is shown the rows of numbers
    # and offered only what stands between numbers there. A comma beside a tab or semicolon marks decimals.
    rows = {mark: list(filter(pattern.search, sample)) for mark, pattern in _BEFORE_NUMBER.items()}
    if not any(rows.values()):  # Names alone, as in a list of edges. They may hold spaces.
        rows = {mark: [line for line in sample if mark in line] for mark in rows}
        if 2 * max(len(rows[mark]) for mark in "\t;,|") >= len(rows[" "]):
            rows[" "] = []
    offered = [mark for mark in rows if 2 * len(rows[mark]) >= max(1, *map(len, rows.values()))]
    offered = [mark for mark in offered if mark in "\t;"] or offered
    if len(offered) != 1:
        from clevercsv import Detector

        shown = "\n".join(line[:200] for line in (rows[offered[0]] if offered else sample)[:12]).rstrip("\n")
        dialect = Detector().detect(shown, delimiters=offered or list(rows))
        offered = [dialect.delimiter] if dialect and dialect.delimiter else offered
    return offered[0] if offered else ","


def _records(lines: _Lines, delimiter: str) -> Iterator[list[str]]:
    source = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(source, delimiter=delimiter, skipinitialspace=True)


def _uncomment(records: list[list[str]]) -> None:
    """Blank the leading # comments of a file without delimiters, except the one that NumPy writes as a header."""
    for record, following in itertools.pairwise(records):
        if record[:1] != ["#"]:
            return
        heads = len(record) == len(following) + 1 and all(math.isfinite(parse_number(cell)) for cell in following)
        del record[: 1 if heads else None]


def _indent_short_header(records: list[list[str]]) -> None:
    """R and printed tables leave out the cell above the row labels."""
    if len(records) < 2 or len(records[0]) < 2:
        return
    header, first = records[:2]
    widths = {len(record) for record in records[1:4] if record} | {max(map(len, records))}
    if widths == {len(header) + 1} and len(first) > 1 and header[0] and header[-1]:
        has_labels = header[0] == first[0] or math.isnan(parse_number(header[0]) + parse_number(first[0]))
        has_numbers = any(math.isfinite(parse_number(cell)) for record in records[1:3] for cell in record[1:])
        if has_labels and has_numbers and any(len(record) == len(first) and record[-1] for record in records):
            header.insert(0, "")


def _read_in_bulk(
    text: str, start: int, delimiter: str, mark: str | None, head: list[list[str]]
) -> "pd.DataFrame | None":
    """Return the rows from `start` on, or None if there are none or some are wider than the head."""
    if start == len(text):
        return None
    import pandas as pd

    # Before 3.1, pandas' default parser could miss the last digit.
    exact: Any = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
    columns = range(max(map(len, head)))
    # Columns of labels stay text, so that 007 and NA survive. Only a matrix is wide enough to have 1.10 as a label.
    labels = {0} if len(columns) > 50 else set()
    for record in head[len(head) // 2 :][-50:]:
        labels |= {column for column, cell in enumerate(record[:10]) if _LABEL.match(cell) and cell not in _GAPS}
    spells_gaps = any(not set(_GAPS[1:]).isdisjoint(record[1:]) for record in head[1:])
    gaps: Any = {column: [""] if column in labels else _GAPS for column in columns} if spells_gaps else [""]
    # A first row of full width keeps pandas from taking the surplus cells of a wider row for an index.
    source = io.BytesIO(b"\n".join([delimiter.join("0" * len(columns)).encode(), text[start:].encode()]))
    try:
        frame: Any = pd.read_csv(
            source,
            header=None,
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=mark or ".",
            dtype=dict.fromkeys(labels, object),
            keep_default_na=False,
            na_values=gaps,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **exact,
        )
    except (pd.errors.ParserError, OverflowError):
        return None
    return pd.DataFrame(frame.iloc[1:])
