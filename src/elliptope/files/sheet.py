"""A grid of cells, from any kind of file, that remembers where each cell stood."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray, IntArray
from elliptope.files.cells import DASHES, ISO_DATE, MISSING, number_text, parse_number
from elliptope.runtime.memory import require_memory

BLANK, NUMBER, MARKER, WORD = range(4)
"""The kinds of cell. A marker is a dash, or a word such as NA that can stand for a missing value.

A number that cannot be read, such as #REF!, is an infinite NUMBER, so that it never passes for a label.
"""

_ERROR = re.compile(r"#[A-Z][A-Z/0_¡¿]*[!?]|#N/[AVD]|#NV|##+|Err:[0-9]+")
_TRUTHS = {"true": 1.0, "false": 0.0}

Positions = Sequence[int] | IntArray

MAX_VARIABLES = 30_000
RANGE_REMEDY = "choose the cells with --range (cell_range= in Python)"


@dataclass(frozen=True, eq=False)
class Sheet:
    path: str
    name: str | None
    """The name of a workbook's sheet."""
    mark: str | None
    """The decimal mark, if it is known."""
    kinds: NDArray[np.uint8]
    numbers: FloatArray
    texts: NDArray[np.object_]
    """What each cell says, or None for a blank and for a number that came without text."""
    rows: IntArray
    columns: IntArray
    """Where the rows and columns stand in the file, from 0."""

    @classmethod
    def blank(cls, path: str, name: str | None, mark: str | None, height: int, width: int) -> "Sheet":
        shape = (height, width)
        require_memory(32 * height * width, f"Reading the {height} x {width} cells of {path}", "Use a smaller file.")
        cells = np.zeros(shape, np.uint8), np.full(shape, np.nan), np.empty(shape, object)
        return cls(path, name, mark, *cells, np.arange(height), np.arange(width))

    def fill(self, where: Any, texts: Sequence[str]) -> None:
        """Put texts into part of a row or a column."""
        if not "".join(texts).isascii():
            texts = [normalize("NFC", text) for text in texts]
        self.texts[where] = np.array(texts := list(map(str.strip, texts)), object)
        if all(map(ISO_DATE.match, texts)):
            self.kinds[where] = WORD
            return
        parsed = {text: _read_cell(text, self.mark) for text in set(texts)}
        self.kinds[where], self.numbers[where] = zip(*map(parsed.__getitem__, texts), strict=True)

    def fill_numbers(self, where: Any, numbers: FloatArray) -> None:
        self.numbers[where] = numbers
        self.kinds[where] = ~np.isnan(numbers)

    def take(self, rows: Positions, columns: Positions) -> "Sheet":
        """Return these rows and columns, as a view where they are consecutive."""
        down, across = _as_index(rows), _as_index(columns)
        return replace(
            self,
            kinds=self.kinds[down][:, across],
            numbers=self.numbers[down][:, across],
            texts=self.texts[down][:, across],
            rows=self.rows[down],
            columns=self.columns[across],
        )

    def compact(self) -> "Sheet":
        """Drop the rows and the columns that are blank."""
        return self.take(np.flatnonzero(self.kinds.any(axis=1)), np.flatnonzero(self.kinds.any(axis=0)))

    def within(self, cell_range: str) -> "Sheet":
        """Keep a range such as B2:H8."""
        cell = r"\$?([A-Z]{1,4})\$?([1-9][0-9]{0,9})"
        match = re.fullmatch(f"{cell}:{cell}", str(cell_range).strip().upper())
        if match is None:
            raise InputError(f"The range must look like B2:H8, got {cell_range!r}.")
        top, bottom = sorted(int(digits) - 1 for digits in match.group(2, 4))
        left, right = sorted(map(_column_number, match.group(1, 3)))
        return self.take(
            np.flatnonzero((top <= self.rows) & (self.rows <= bottom)),
            np.flatnonzero((left <= self.columns) & (self.columns <= right)),
        )

    @property
    def place(self) -> str:
        return self.path if self.name is None else f"{self.path}, sheet {self.name!r}"

    def text(self, row: SupportsIndex, column: SupportsIndex) -> str:
        if self.texts[row, column] is None:
            return number_text(self.numbers[row, column]) if self.kinds[row, column] else ""
        return str(self.texts[row, column])

    def address(self, row: int, column: int) -> str:
        """Name a cell as a spreadsheet does, such as B7."""
        letters, rest = "", int(self.columns[column]) + 1
        while rest:
            rest, digit = divmod(rest - 1, 26)
            letters = chr(ord("A") + digit) + letters
        return f"{letters}{self.rows[row] + 1}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def not_a_number(self, row: int, column: int, entry: str = "") -> InputError:
        text = self.text(row, column)
        if _ERROR.fullmatch(text):
            cause = "a spreadsheet error. Mend the formula, or clear the cell if it is unknown"
        elif text in DASHES:
            cause = "which could mean zero or unknown. Write 0, or clear the cell"
        elif math.isfinite(parse_number(text, ",")):
            cause = "whose comma could mark decimals or thousands. Save the numbers without thousands separators"
        else:
            cause = "which is not a finite number. Write a number, or clear the cell if it is unknown"
        return self.error(f"cell {self.address(row, column)}{entry} holds {text[:60]!r}, {cause}.")


def require_variables(count: int, path: object) -> None:
    if count > MAX_VARIABLES:
        raise InputError(f"{path} has {count:,} variables, and the limit is {MAX_VARIABLES:,}. Split it into groups.")


def _read_cell(text: str, mark: str | None) -> tuple[int, float]:
    if not text:
        return BLANK, math.nan
    number = parse_number(text, mark)
    if number == number:
        return NUMBER, number
    lower = text.lower()
    if text in DASHES or lower in MISSING:
        return MARKER, math.nan
    if lower in _TRUTHS:
        return NUMBER, _TRUTHS[lower]
    if _ERROR.fullmatch(text) or ("," in text and not math.isnan(parse_number(text, ","))):
        return NUMBER, math.inf
    return WORD, math.nan


def _as_index(positions: Positions) -> slice | IntArray:
    index = np.asarray(positions, dtype=np.int64)
    return slice(index[0], index[-1] + 1) if len(index) and (np.diff(index) == 1).all() else index


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
