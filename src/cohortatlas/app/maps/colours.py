"""Sorting patients into the entries of a legend."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import seaborn as sns

from cohortatlas.app.formats import number
from cohortatlas.cohort.values import as_labels, is_flag
from cohortatlas.plots.style import SEQUENTIAL, colour

MAX_CATEGORIES = 20
BANDS = 6
NO, YES, OTHER, UNKNOWN = "#9fb6c8", "#D55E00", "#8c8c8c", "#d8d8d8"


@dataclass(frozen=True)
class Shade:
    label: str
    colour: str
    members: np.ndarray


def shades(values: np.ndarray | pd.Categorical) -> list[Shade]:
    """Divide the patients by a column's values, and give each part a colour."""
    if isinstance(values, pd.Categorical):
        found = _categories(values)
    elif is_flag(values):
        found = [Shade("no", NO, values == 0), Shade("yes", YES, values == 1)]
    else:
        found = _bands(values)
    found.append(Shade("unknown", UNKNOWN, pd.isna(values)))
    return [shade for shade in found if shade.members.any()]


def _categories(labels: pd.Categorical) -> list[Shade]:
    """The commonest, in their own order. Clusters are ordered, and all have their report's colour."""
    sizes = np.bincount(labels.codes + 1, minlength=len(labels.categories) + 1)[1:]
    named = np.sort(np.argsort(-sizes, kind="stable")[: None if labels.ordered else MAX_CATEGORIES])
    found = [
        Shade(str(labels.categories[code]), colour(place), labels.codes == code)
        for place, code in enumerate(named)
    ]
    return [*found, Shade("all others", OTHER, labels.notna() & ~np.isin(labels.codes, named))]


def _bands(values: np.ndarray) -> list[Shade]:
    """About as many patients in each, or a band for each value if there are few."""
    known = values[~np.isnan(values)]
    if len(starts := np.unique(known)) <= BANDS:
        names = list(as_labels(pd.Series(starts)))
    else:
        cuts = np.quantile(known, np.arange(1, BANDS) / BANDS, method="lower").clip(starts[1])
        # Rounded first, so that the legend states the very cuts.
        starts = np.unique([-np.inf, *(float(number(cut).replace(",", "")) for cut in cuts)])
        ends = [number(cut) for cut in starts[1:]]
        inner = [f"{low} to below {high}" for low, high in pairwise(ends)]
        names = [f"below {ends[0]}", *inner, f"{ends[-1]} or more"]
    band = np.where(np.isnan(values), -1, np.digitize(values, starts) - 1)
    palette = sns.color_palette(SEQUENTIAL, len(names)).as_hex()
    return [Shade(name, palette[place], band == place) for place, name in enumerate(names)]
