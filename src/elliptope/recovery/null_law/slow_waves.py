"""Guard the tests where a few slow waves, too few to show their own law, could decide a correlation."""

import numpy as np
from scipy import fft, special

from elliptope.core.autocorrelation import Spectra
from elliptope.core.types import FloatArray
from elliptope.recovery.null_law.normality import has_jumps

_HINT_LEVEL = 0.05  # For each band. Only small tables can raise this false alarm, since the band must also matter.
_HARMLESS = 0.04  # A slow band that adds this share to a correlation's variance hardly moves a p-value.
_SLOWEST, _DOMINANT = 10, 0.35
"""A burst fills about this many frequencies. It can make a false edge if they hold this share of the null variance."""
_SMOOTH = 0.6  # Above this autocorrelation, the slow waves are the series itself and no burst on top of it.
_MUTED = 0.1  # The waves are not removed outright, since partial correlations need the table's whole rank.
_TINY = 1e-30  # A column that only alternates has no power at these frequencies.


def hints_at_autocorrelation(spectra: Spectra, correlation: FloatArray) -> bool:
    """Whether the slowest waves hold so much power that it would matter, and probably not by chance.

    A short series of few columns cannot pass a strict test, however autocorrelated it is.
    """
    return _has_slow_excess(_pooled(spectra), correlation, spectra.n // 4)


def without_slow_peak(columns: FloatArray, spectra: Spectra, correlation: FloatArray) -> FloatArray | None:
    """Return the columns with their slowest waves muted, if those dominate and AR(1) series would not give them."""
    power, n = _pooled(spectra), spectra.n
    count = min(_SLOWEST, n // 6)
    if not power[:count] @ power[:count] > _DOMINANT * (power @ power):
        return None
    cosines = np.cos(np.arange(1, len(power) + 1) * (2 * np.pi / n))
    each = spectra.power[:, 1 : len(power) + 1]
    lags = each @ cosines / np.maximum(each.sum(axis=1), _TINY)
    lags = (lags + (1 + 3 * lags) / n)[:, None]  # Their bias in a short series.
    white = each * (1 + lags * lags - 2 * lags * cosines)
    white = 1 / np.maximum(white.sum(axis=1), _TINY) @ white
    if not ((lags.mean() < _SMOOTH and _has_slow_excess(white, correlation, count)) or has_jumps(columns)):
        return None
    waves = spectra.waves.view(np.complex128).copy()
    waves[:, 1 : count + 1] *= _MUTED * np.sqrt(power.mean() / np.maximum(power[:count], power.mean()))
    return np.asarray(fft.irfft(waves, n).T)


def _pooled(spectra: Spectra) -> FloatArray:
    """Return the columns' total power at each frequency that has both a sine and a cosine."""
    return np.asarray(spectra.power[:, 1 : (spectra.n + 1) // 2].sum(axis=0))


def _has_slow_excess(power: FloatArray, correlation: FloatArray, count: int) -> bool:
    """Test a spectrum for being flat, on the bands from the slowest frequency up to each of the first `count`."""
    total, sums = len(power), power.cumsum()
    if not sums[-1] > 0:
        return False
    shares, sizes = sums[:count] / sums[-1], np.arange(1, count + 1)
    excess = np.maximum(shares * total - sizes, 0)
    if not (harmful := excess * excess > _HARMLESS * sizes * (total - sizes)).any():
        return False
    # In a flat spectrum, a share has close to a Beta law. Correlated columns count as fewer.
    columns, sizes = len(correlation) ** 2 / np.vdot(correlation, correlation), sizes[harmful]
    return bool(special.betaincc(columns * sizes, columns * (total - sizes), shares[harmful]).min() < _HINT_LEVEL)
