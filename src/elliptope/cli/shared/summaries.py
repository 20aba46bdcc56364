"""Print a command's summary, for people or as JSON."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from elliptope.cli.shared.evidence import Evidence
from elliptope.cli.shared.provenance import provenance
from elliptope.cli.shared.writing import NOT_WRITTEN
from elliptope.core.jsonable import jsonable
from elliptope.files.origin import files_read


def printable(text: object) -> str:
    """Escape control characters, so that a label cannot drive the terminal, and what it cannot show."""
    escaped = "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in {"Cc", "Cf", "Zl", "Zp"} else character
        for character in str(text)
    )
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Lay rows out as aligned lines. Floats get six significant digits."""
    cells = [[f"{cell:.6g}" if isinstance(cell, float) else printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def table_lines(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """Lay out records under their names."""
    return columns([list(rows[0]), *(list(row.values()) for row in rows)])


def report(facts: Mapping[str, Any], lines: Iterable[str], *, as_json: bool, evidence: Evidence | None = None) -> None:
    """Print `facts` as JSON, or else `lines`. Both end with what was read from each file.

    With `evidence`, the facts include the run's provenance, and its workbook is written if one was asked for.
    """
    origins = files_read()
    facts = {**facts, "read": [{name: x for name, x in asdict(each).items() if name != "corner"} for each in origins]}
    lines, read = list(lines), [*[""] * bool(origins), *map(str, origins)]
    if evidence is not None and (as_json or evidence.path):
        facts["provenance"] = provenance(facts.get("seed"))
    if evidence is not None and evidence.path:
        lines = [line for line in lines if line != NOT_WRITTEN]
        evidence.write([*lines, *read], facts)
        lines.append(f"Wrote the report {evidence.path}.")
    print(json.dumps(jsonable(facts), indent=2) if as_json else "\n".join(map(printable, [*lines, *read])))
