"""Maps of patients as counts in hexagonal cells, which can be published where points cannot."""

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.results.counts import SMALLEST_COUNT

CELL = ["x", "y", "width", "height"]
ROW_HEIGHT = np.sqrt(3) / 2
SIZEABLE = 10 * SMALLEST_COUNT


def cell_size(points: np.ndarray, clusters: np.ndarray | None = None) -> np.ndarray:
    """The finest (width, height) at which most patients are in cells full enough to show.

    That holds of each sizeable cluster too, or a dense one would make the sparse ones vanish.
    """
    labels = pd.Series(np.zeros(len(points)) if clusters is None else clusters)
    sizeable = labels.value_counts().loc[lambda sizes: sizes >= SIZEABLE].index
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    extent = np.where(high > low, high - low, 1.0)
    for across in (40, 32, 26, 21, 17, 14, 11, 9, 7, 5):
        # Rounded, so that the size does not carry any patient's exact position.
        size = np.array([float(f"{length / across:.2g}") for length in extent])
        crowd = hexagons(points, size).groupby(["x", "y"])["x"].transform("size")
        is_shown = crowd >= SMALLEST_COUNT
        if is_shown.mean() >= 0.85 and (is_shown.groupby(labels).mean()[sizeable] >= 0.6).all():
            break
    return size


def hexagons(points: np.ndarray, size: np.ndarray) -> pd.DataFrame:
    """The centre `x`, `y` and the `width`, `height` of each point's cell."""
    spacing = size * [1, 2 * ROW_HEIGHT]
    even = np.round(points / spacing) * spacing
    odd = (np.floor(points / spacing) + 0.5) * spacing
    to_even, to_odd = (np.square((points - c) / size).sum(axis=1) for c in (even, odd))
    centres = np.where((to_even <= to_odd)[:, None], even, odd) + 0.0
    return pd.DataFrame(centres, columns=["x", "y"]).assign(width=size[0], height=size[1])


def binned_map(
    points: np.ndarray, people: np.ndarray, clusters: np.ndarray, size: np.ndarray | None = None
) -> pd.DataFrame:
    """Each cell's rows `n`, its distinct `people`, and the `cluster` commonest in it."""
    cells = hexagons(points, cell_size(points, clusters) if size is None else size)
    counts = cells.assign(cluster=clusters).groupby([*CELL, "cluster"]).size().unstack(fill_value=0)
    return cell_counts(cells, people).assign(cluster=counts.idxmax(axis=1).to_numpy())


def cell_counts(cells: pd.DataFrame, people: np.ndarray) -> pd.DataFrame:
    by_cell = cells.assign(person=people).groupby(CELL)["person"]
    return by_cell.agg(n="size", people="nunique").reset_index()


def map_table(name: str, caption: str, cells: pd.DataFrame) -> Table:
    """Exact counts could be subtracted from a cluster's size, or add up to one that is withheld."""
    counts, bases = (Count("n", entangled=True),), (Basis("people"),)
    return Table(name, caption, cells, counts, bases, on_page=False)
