"""What was read from a file, and what was left out. Commands collect these to report them and to protect the files."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_LEFT_OUT_SHOWN = 6
_journal: ContextVar[list["Origin"] | None] = ContextVar("journal", default=None)


@dataclass(frozen=True)
class Origin:
    path: str
    layout: str
    """What was found, such as "3 variables in a lower triangle, labelled above and beside"."""
    sheet: str | None = None
    range: str | None = None
    encoding: str | None = None
    left_out: tuple[str, ...] = ()
    corner: str = ""
    """The text above a matrix's row labels, which a rewritten file would lack."""

    def __str__(self) -> str:
        encoding = None if (self.encoding or "utf").lower().startswith(("utf", "ascii")) else self.encoding
        where = [self.path, self.sheet and f"sheet {self.sheet!r}", self.range, encoding]
        more = len(self.left_out) - _LEFT_OUT_SHOWN
        rest = ", ".join(self.left_out[:_LEFT_OUT_SHOWN]) + f" and {more} more" * (more > 0)
        return f"Read {', '.join(filter(None, where))}: {self.layout}. Left out: {rest or 'nothing'}."

    def record(self) -> "Origin":
        """Note this reading, in place of an earlier one of the same file and sheet."""
        if (journal := _journal.get()) is not None:
            place = (self.path, self.sheet, self.range)
            journal[:] = [*(other for other in journal if (other.path, other.sheet, other.range) != place), self]
        return self

    @property
    def attrs(self) -> dict[Hashable | None, Any]:
        return {"read": str(self), "left_out": list(self.left_out)}


@contextmanager
def recording() -> Iterator[None]:
    """Keep the origin of everything that is read in this block, for `files_read`."""
    token = _journal.set([])
    try:
        yield
    finally:
        _journal.reset(token)


def files_read() -> list[Origin]:
    return list(_journal.get() or ())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
