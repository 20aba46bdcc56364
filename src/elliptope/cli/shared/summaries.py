"""Print a command's summary, for people or as JSON."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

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


def report(facts: Mapping[str, Any], lines: Iterable[str], *, as_json: bool) -> None:
    """Print `facts` as JSON, or else `lines`. Both end with what was read from each file."""
    origins = files_read()
    facts = {**facts, "read": [{name: x for name, x in asdict(each).items() if name != "corner"} for each in origins]}
    lines = [*lines, *[""] * bool(origins), *map(str, origins)]
    print(json.dumps(jsonable(facts), indent=2) if as_json else "\n".join(map(printable, lines)))
