"""The figures' font, with its common letters in a small file of their own.

Each PDF embeds the letters that it uses. Cutting them out of the whole font, which has thousands,
takes a sixth of the time to draw and save a figure.
"""

import tempfile
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font, ttfFontProperty

FONT = "DejaVu Sans"
_COMMON = f"{FONT} Common"
_LETTERS = "".join(map(chr, range(0x20, 0x7F))) + "·±×°µ²–—“”…→−≈≤≥"


@cache
def font_families() -> list[str]:
    """Return the families in which to look for a letter: the small one, then the whole font."""
    try:
        for weight in ("normal", "bold"):
            whole = findfont(FontProperties(family=FONT, weight=weight))
            entry = ttfFontProperty(get_font(_common_letters(Path(whole))))
            fontManager.ttflist.append(replace(entry, name=_COMMON))
    except OSError:  # the cache cannot be written
        return [FONT]
    return [_COMMON, FONT]


def _common_letters(whole: Path) -> Path:
    """Return the font's file of common letters, which is made once and kept in a cache."""
    digest = sha256(whole.read_bytes() + _LETTERS.encode()).hexdigest()[:16]
    if not (path := Path(mpl.get_cachedir(), f"cohortatlas-{digest}.ttf")).exists():
        from fontTools import subset

        options = subset.Options(layout_features=["liga"], legacy_kern=True, hinting=False)
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "MATH"]
        options.name_IDs = ["*"]  # the licence among them
        font, cutter = subset.load_font(str(whole), options), subset.Subsetter(options)
        cutter.populate(text=_LETTERS)
        cutter.subset(font)
        # Renamed into place, since other jobs may be making it too.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            font.save(made := Path(scratch, path.name))
            made.replace(path)
    return path
