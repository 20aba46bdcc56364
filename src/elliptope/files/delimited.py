"""Split a text file into cells."""

import csv
import io
import itertools
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from elliptope.core.errors import InputError
from elliptope.core.memory import require_memory
from elliptope.files.cells import decimal_marks, parse_number, unescape
from elliptope.files.sheet import Sheet

_HEAD_CELLS = 3000
"""About this many cells, where the titles and labels are, keep their spelling. pandas reads the rest in bulk."""
_PEEK_BYTES = 2**21
# Before 3.1, pandas' default parser could miss the last digit.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def peek_width(path: Path) -> int:
    """Count the cells in the widest of the first rows, without reading the whole file."""
    with path.open("rb") as file:
        text = _decode(file.read(_PEEK_BYTES), path)
    return max(map(len, itertools.islice(_records(io.StringIO(text), _delimiter(text)), 10)), default=0)


def read_delimited(path: Path) -> Sheet:
    require_memory(6 * path.stat().st_size, f"Reading {path}", "Save the numbers as .npy, which takes less.")
    text = _decode(path.read_bytes(), path)
    delimiter = _delimiter(text)
    lines = _Lines(text)
    records, head, cells = _records(lines, delimiter), [], 0
    for record in records:
        head.append(record)
        cells += len(record)
        if cells > _HEAD_CELLS and len(head) >= 5:
            break
    _indent_short_header(head)
    marks = decimal_marks(itertools.chain.from_iterable(record[:50] for record in head))
    mark = marks.pop() if len(marks) == 1 else None
    if mark is None and delimiter == ";" and "." not in text:
        mark = ","

    body = _read_in_bulk(text[lines.position :], delimiter, mark, max(map(len, head), default=0))
    if body is None:
        head, body = head + list(records), pd.DataFrame()
    sheet = Sheet.blank(str(path), None, mark, len(head) + len(body), max(map(len, head), default=0))
    for row, record in enumerate(head):
        sheet.fill((row, slice(len(record))), list(map(unescape, record)))
    below = slice(len(head), None)
    numeric = np.array([dtype.kind in "fiu" for dtype in body.dtypes], dtype=bool)
    sheet.fill_numbers((below, np.flatnonzero(numeric)), body.loc[:, numeric].to_numpy(np.float64))
    for column in np.flatnonzero(~numeric):
        cells_below = body.iloc[:, column].to_numpy(object, na_value="")
        sheet.fill((below, column), [unescape(str(cell)) for cell in cells_below])
    return sheet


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

    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8 or as .xlsx.")
    text = str(match).replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _delimiter(text: str) -> str:
    from clevercsv import Detector

    lines = itertools.islice(filter(str.strip, _Lines(text)), 12)
    sample = re.sub(r'"[^"]*"', "x", "".join(lines))
    sample = "\n".join(re.sub(" +", " ", line[:200].strip(" ")) for line in sample.splitlines())
    dialect = Detector().detect(sample, delimiters=",;\t| ")
    return str((dialect and dialect.delimiter) or ",")


def _records(lines: "_Lines | io.StringIO", delimiter: str) -> "csv._reader":
    source = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(source, delimiter=delimiter, skipinitialspace=True)


def _indent_short_header(records: list[list[str]]) -> None:
    """R and printed tables leave out the cell above the row labels."""
    if len(records) < 2 or len(records[0]) < 2:
        return
    header, first = records[:2]
    if len(header) + 1 == len(first) == max(map(len, records)) and header[0] and header[-1]:
        has_labels = header[0] == first[0] or math.isnan(parse_number(header[0]) + parse_number(first[0]))
        if has_labels and any(len(record) == len(first) and record[-1] for record in records):
            header.insert(0, "")


def _read_in_bulk(text: str, delimiter: str, mark: str | None, width: int) -> pd.DataFrame | None:
    """Return the rows of `text`, or None if there are none or they do not fit `width` columns."""
    if not text:
        return None
    try:
        # A first row of full width keeps pandas from taking surplus cells for an index.
        return pd.read_csv(  # type: ignore[call-overload,no-any-return]
            io.BytesIO(
                (delimiter.join(map(str, range(width))) + "\n" + delimiter.join("0" * width) + "\n" + text).encode()
            ),
            sep=delimiter,
            decimal=mark or ".",
            dtype={"0": object},
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **_EXACT,
        ).iloc[1:]
    except (pd.errors.ParserError, OverflowError):
        return None
