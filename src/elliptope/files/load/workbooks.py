"""Open the sheets of a workbook.

The library that parses them lays out every cell up to the last one, and does not say which hold formulas.
So the XML is searched first, for a far cell and for formulas without a result.
"""

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.files.cells import decimal_marks
from elliptope.files.paths import reading
from elliptope.files.sheet import UNCALCULATED, Sheet, cell_name, column_number
from elliptope.runtime.memory import require_memory

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

_SPAN_ALWAYS_READ = 2**24
"""This many cells take the parser 0.5 GB, however few are filled. They cover any sheet of an .xls file."""
_SPAN_PER_FILLED_CELL = 20
_BYTES_PER_CELL = 32
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>(?!</)')
_FORMULA = re.compile(
    rb' r="([A-Z]+)([0-9]+)"([^>]*)>\s*<(?:\w+:)?f\b([^>]*?)(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?(v|is)>([^<]*))?'
)
_ODS_PART = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[ />])([^>]*)>")
_ODS_REPEATS = re.compile(rb'-repeated="([0-9]+)"')


def sheet_names(path: Path) -> list[str]:
    """Return the names of all the sheets of an .xlsx file, or none if it is not one."""
    try:
        with zipfile.ZipFile(path) as archive:
            return list(_parts(archive))
    except (OSError, SyntaxError, zipfile.BadZipFile, zlib.error):
        return []


def read_workbook(path: Path, wanted: str | None) -> tuple[list[Sheet], list[str]]:
    """Return the wanted or else the visible sheets, and the names of all."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    damage = (ValueError, LookupError, SyntaxError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
    with reading(path, CalamineError, *damage), path.open("rb") as file:
        archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
        if archive and "content.xml" in archive.namelist():
            _survey_ods(path, _unpacked(archive, "content.xml"))
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
            every = [tab.name for tab in tabs]
            if wanted is None:
                names = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
            elif not (names := [name for name in every if name.casefold() == str(wanted).casefold()]):
                raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {listing(every, 30)}.")
            sheets, parts = [], _parts(archive) if archive else {}
            for name in names:
                formulas = _survey_xlsx(path, name, archive, parts[name]) if archive and name in parts else []
                sheets.append(_as_sheet(path, book.get_sheet_by_name(name, load_merged_cells=False), formulas))
            return sheets, every


def _unpacked(archive: zipfile.ZipFile, part: str) -> bytes:
    require_memory(4 * archive.getinfo(part).file_size, "Unpacking the workbook", "Save the table as CSV.")
    return archive.read(part)


def _parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map the name of each sheet of an .xlsx file to the member that holds it."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return {}
    links = {link.get("Id"): link.get("Target", "") for link in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
    return {
        sheet.get("name", ""): "xl/" + links.get(value, "").removeprefix("/").removeprefix("xl/")
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _require_compact(place: str, cells: list[tuple[int, int]], filled: int) -> None:
    """Refuse a sheet that is nearly all blank, given its outermost cells and how many are filled."""
    span = (1 + max((row for row, _ in cells), default=0)) * (1 + max((column for _, column in cells), default=0))
    if span > max(_SPAN_ALWAYS_READ, _SPAN_PER_FILLED_CELL * filled):
        far = dict.fromkeys(cell_name(*cell) for cell in (max(cells), max(cells, key=lambda cell: cell[::-1])))
        raise InputError(
            f"{place} reaches to cell {' and to cell '.join(far)}, so it spans {span:,} cells, of which {filled:,} "
            "are filled. Delete the stray cell, or copy the table to a new workbook."
        )
    require_memory(_BYTES_PER_CELL * span, f"Reading {place}", "Save the table as CSV.")


def _survey_xlsx(path: Path, name: str, archive: zipfile.ZipFile, part: str) -> list[tuple[int, int]]:
    """Refuse a far cell, and return the cells whose formulas have no result."""
    xml = _unpacked(archive, part)
    last_row = re.compile(rb'[^>]*?\br="([0-9]+)"').match(xml, max(xml.rfind(b"<row "), 0))
    height = int(last_row[1]) if last_row else 2**20
    # The blanks that are merely formatted count in this bound, which is quick. The exact search is not.
    if height * 2**14 > _SPAN_ALWAYS_READ:
        letters = {b"Z", *re.findall(rb' r="([A-Z][A-Z]+)', xml)}
        if height * max(column_number(each.decode()) for each in letters) > max(_SPAN_ALWAYS_READ, len(xml) // 8):
            cells = [_position(*match.groups()) for match in _FILLED.finditer(xml)]
            _require_compact(f"{path}, sheet {name!r},", cells, len(cells))
    if b"f>" not in xml:
        return []
    # Programs that cannot calculate either save no result, or save 0 for all and ask for a calculation on opening.
    formulas = _FORMULA.findall(xml)
    asks = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    none = bool(asks) and all(result in (b"", b"0") for *_, result in formulas)
    return [
        cell
        for letters, digits, attributes, details, saved, result in formulas
        if none or not (result or (saved and b'str"' in attributes.lower()) or b't="str"' in attributes)
        for cell in _covered(_position(letters, digits), details)
    ]


def _position(letters: bytes, digits: bytes) -> tuple[int, int]:
    return int(digits) - 1, column_number(letters.decode())


def _covered(first: tuple[int, int], attributes: bytes) -> Iterator[tuple[int, int]]:
    """Yield a formula's cell, and for an array formula the first row and column of its range."""
    end = re.search(rb'ref="\w+:([A-Z]+)([0-9]+)"', attributes) if b'"array"' in attributes else None
    last = _position(*end.groups()) if end else first
    yield from ((row, first[1]) for row in range(first[0], min(last[0] + 1, first[0] + 1000)))
    yield from ((first[0], column) for column in range(first[1] + 1, min(last[1] + 1, first[1] + 1000)))


def _survey_ods(path: Path, xml: bytes) -> None:
    """Refuse a far cell. The format counts repeated rows and cells, so without a long repeat there is none."""
    if not re.search(rb'-repeated="[0-9]{3}', xml):
        return
    cells: list[tuple[int, int]] = []
    row = column = height = filled = 0
    for tag, attributes in [*_ODS_PART.findall(xml), (b"table", b"")]:
        repeats = int(match[1]) if (match := _ODS_REPEATS.search(attributes)) else 1
        if tag == b"table":
            _require_compact(f"A sheet of {path}", cells, filled)
            cells, row, filled = [], 0, 0
        elif tag == b"table-row":
            row, column, height = row + repeats, 0, repeats
        else:
            column += repeats
            if b"value-type" in attributes:
                cells.append((row - 1, column - 1))
                filled += height * repeats


def _as_sheet(path: Path, grid: Any, uncalculated: list[tuple[int, int]]) -> Sheet:
    height, width = (1 + max(ends) for ends in zip(grid.end or (-1, -1), *uncalculated, strict=True))
    lines: dict[int, list[Any]] = {}
    if grid.start is not None:
        left = [""] * grid.start[1] if len(next(grid.iter_rows())) <= grid.end[1] else []
        for number, line in enumerate(grid.iter_rows(preserve_errors=True)):
            if line[0] != "" or line.count("") < len(line):
                lines[number] = left + line + [""] * (width - len(left) - len(line))
    for row, column in uncalculated:
        lines.setdefault(row, [""] * width)[column] = UNCALCULATED
    numbers = sorted(lines)
    rows = [lines[number] for number in numbers]
    columns = list(range(width))
    if len(rows) * width > 2**20 and not any(row[width // 2] != "" for row in rows):  # A cell far to the right.
        columns = sorted({column for row in rows for column, cell in enumerate(row) if cell != ""})
        rows = [[row[column] for column in columns] for row in rows]
    cells = np.array(rows, object).reshape(len(rows), len(columns))
    is_number = bytes(map({float, int}.__contains__, map(type, cells.flat)))
    rest = np.nonzero(~np.frombuffer(is_number, bool).reshape(cells.shape))
    filled = cells[rest] != ""
    texts = [cell if type(cell) is str else _cell_text(cell) for cell in cells[rest][filled]]
    marks = decimal_marks(texts[:2500])
    sheet = Sheet.blank(
        path, numbers, columns, (height, width), name=grid.name, mark=marks.pop() if len(marks) == 1 else None
    )
    cells[rest] = np.nan
    sheet.fill_numbers(..., cells.astype(float))
    if texts:
        sheet.fill((rest[0][filled], rest[1][filled]), texts)
    return sheet


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return str(getattr(cell, "value", cell))  # An error cell has a value, such as #REF!.
