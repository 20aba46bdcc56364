"""How many independent rows a time series is worth, for each pair of its columns."""

from functools import cached_property

import numpy as np
from scipy import fft, special

from elliptope.core.types import FloatArray

_FALSE_ALARM = 1e-3


class Spectra:
    """The periodograms of some centred columns of unit length."""

    def __init__(self, waves: FloatArray, n: int) -> None:
        """`waves` holds each column's real Fourier transform as a row, with real and imaginary parts in turn."""
        self.waves, self.n = waves, n

    @classmethod
    def of(cls, columns: FloatArray) -> "Spectra":
        waves = fft.rfft(columns.T, norm="ortho")
        return cls(np.ascontiguousarray(waves).view(np.float64), len(columns))

    def residuals(self, precision: FloatArray) -> "Spectra":
        """Return the spectra of what is left of each column after regression on the others."""
        return Spectra((precision / np.sqrt(precision.diagonal())[:, None]) @ self.waves, self.n)

    @cached_property
    def power(self) -> FloatArray:
        return np.square(self.waves[:, ::2]) + np.square(self.waves[:, 1::2])

    @cached_property
    def _counts(self) -> FloatArray:
        """The dimensions at each frequency: a sine and a cosine, except at the two ends."""
        counts = np.full(self.n // 2 + 1, 2.0)
        counts[0], counts[-1] = 0, 1 + self.n % 2
        return counts

    def lag_one(self) -> float:
        """Return the mean over the columns of the circular autocorrelation at lag one."""
        cosines = np.cos(2 * np.pi / self.n * np.arange(len(self._counts)))
        return float(self.power.mean(axis=0) @ (self._counts * cosines))

    def is_autocorrelated(self, correlation: FloatArray) -> bool:
        """Whether independence is rejected at some lag up to n/4, for one column or for the columns' mean."""
        n, dim, lags = self.n, len(correlation), self.n // 4
        if lags == 0:
            return False
        # Under independence an autocorrelation has mean -1/(n - 1) and a variance just below 1/n,
        # and those of two columns are correlated as the square of the columns' own correlation.
        scores = (n * fft.irfft(self.power, n)[:, 1 : lags + 1] + 1 / (n - 1)) * np.sqrt(n)
        pooled = scores.sum(axis=0) / np.linalg.norm(correlation)
        # Lag k gets a share of the false alarms that falls as 1/k², since short lags matter most.
        levels = _FALSE_ALARM / 4 / (np.arange(1, lags + 1) * np.arange(2.0, lags + 2))
        return bool(
            (np.abs(pooled) > -special.ndtri(levels)).any()
            or (np.abs(scores).max(axis=0) > -special.ndtri(levels / dim)).any()
        )

    def null_variance(self) -> FloatArray:
        """Return the variance of each correlation when the phases are random: Bartlett's sum over all lags."""
        weighted = self.power * np.sqrt(self._counts)
        return weighted @ weighted.T

    def partial_null_variance(self, residuals: "Spectra", precision: FloatArray) -> FloatArray:
        """Return the same for partial correlations, allowing for the power that regression absorbs."""
        products = np.sqrt(precision.diagonal()) @ (self.waves * residuals.waves)
        leverage = products[::2] + products[1::2] - residuals.power  # Of the other columns, at each frequency.
        restored = residuals.power / np.maximum(1 - leverage, 1e-9)
        absorbed = (restored * leverage) @ self._counts
        weighted = restored * np.sqrt(self._counts)
        return weighted @ weighted.T - np.outer(absorbed, absorbed) / (len(precision) - 1)
