"""The exceptions that elliptope raises."""

from typing import Any


class ElliptopeError(Exception):
    """Base class of every error that elliptope raises."""


class InputError(ElliptopeError, ValueError):
    """An argument or a file is malformed, or past a stated limit."""


class InfeasibleError(ElliptopeError, ValueError):
    """The request is well formed, but no correlation matrix meets it.

    Attributes
    ----------
    attainable : tuple of float, or None
        The lowest and the highest value that could be asked for instead, where the message gives a range.
    """

    def __init__(self, message: str, attainable: tuple[float, float] | None = None) -> None:
        super().__init__(message)
        self.attainable = attainable


class ConvergenceError(ElliptopeError):
    """An iteration stopped short of its tolerance.

    Attributes
    ----------
    last_iterate
        Where it stopped. This need not be a valid correlation matrix.
    """

    def __init__(self, message: str, last_iterate: Any = None) -> None:
        super().__init__(message)
        self.last_iterate = last_iterate


class MissingExtraError(ElliptopeError, ImportError):
    """An optional dependency is not installed."""
