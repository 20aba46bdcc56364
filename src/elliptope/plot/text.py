"""Draw users' labels as they were typed: never as mathtext or TeX, and in a font that has their letters."""

import functools
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font

from elliptope.core.types import Labels

_LONGEST = 32


def shown(label: object, longest: int = _LONGEST) -> str:
    """Return a label on one line. A long one loses its middle, since labels often differ only at the end."""
    text = "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in {"Cc", "Cs", "Cn"} else character
        for character in " ".join(str(label).split())
    )
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def variable_names(labels: Labels | None, dim: int, longest: int = _LONGEST) -> list[str]:
    return [shown(label, longest) for label in labels or range(dim)]


def entry_name(labels: Labels | None, entry: Iterable[int], separator: str = ", ") -> str:
    return f"C({separator.join(shown(k if labels is None else labels[k], 18) for k in entry)})"


def plain(*texts: str) -> dict[str, Any]:
    """Return the text properties under which these texts are drawn literally."""
    unusual = frozenset(character for text in texts for character in text if not character.isascii())
    families = [*mpl.rcParams["font.family"], *_fallback_families(unusual)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def legend(ax: Axes, keys: Iterable[tuple[Artist, str]], title: str = "", *, below: int = 0, **options: Any) -> None:
    """Add a legend, in `below` columns under the axes if that is not 0.

    Naming the handles here keeps a name with a leading underscore, which Matplotlib would drop.
    """
    handles, names = zip(*keys, strict=True)
    if below:
        drop = 0 if ax.name == "3d" else -0.15
        options |= {"loc": "upper center", "bbox_to_anchor": (0.5, drop), "ncols": below, "columnspacing": 1}
    options = {"loc": "best", "fontsize": "small", "title_fontsize": "small", "edgecolor": "none"} | options
    box, properties = ax.legend(handles, names, title=title, **options), plain(title, *names)
    for text in (*box.get_texts(), box.get_title()):
        text.set(**properties)


@functools.lru_cache(maxsize=64)
def _fallback_families(characters: frozenset[str]) -> tuple[str, ...]:
    """Return installed fonts that between them have these characters, as far as any do."""
    missing, families = set(characters), []
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    for font in sorted(upright, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        if not missing:
            break
        if font.name.startswith("Last Resort"):  # It has a placeholder for everything.
            continue
        with suppress(OSError, RuntimeError):  # Matplotlib's list outlives the fonts that are uninstalled.
            face = FT2Font(font.fname)
            if found := {character for character in missing if face.get_char_index(ord(character))}:
                missing -= found
                families.append(font.name)
    return tuple(families)
