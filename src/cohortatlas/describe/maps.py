"""Maps of patients as counts in hexagonal cells, which can be published where points cannot."""

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Count, Table

CELL = ["x", "y", "width", "height"]
ROW_HEIGHT = np.sqrt(3) / 2
FULL_CELL = 11
"""People enough for a cell's colour to mean something."""
SIZEABLE_CLUSTER = 10 * FULL_CELL


def cell_size(
    points: np.ndarray, people: np.ndarray, clusters: np.ndarray | None = None
) -> np.ndarray:
    """Return the finest (width, height) at which most patients lie in full cells.

    That holds of each sizeable cluster too, or a dense one would make the sparse ones vanish.
    """
    labels = pd.factorize(np.zeros(len(points)) if clusters is None else clusters)[0]
    sizes, person = np.bincount(labels), pd.factorize(people)[0]
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    extent = np.where(high > low, high - low, 1.0)
    for across in (40, 32, 26, 21, 17, 14, 11, 9, 7, 5):
        # Rounded, so that the size does not carry any patient's exact position.
        size = np.array([float(f"{length / across:.2g}") for length in extent])
        cell = pd.factorize(_centres(points, size) @ [1, 1j], use_na_sentinel=False)[0]
        visitors = pd.unique(cell * len(person) + person)
        is_full = np.bincount(visitors // len(person))[cell] >= FULL_CELL
        shares = np.bincount(labels, is_full) / sizes
        if is_full.mean() >= 0.85 and (shares[sizes >= SIZEABLE_CLUSTER] >= 0.6).all():
            break
    return size


def hexagons(points: np.ndarray, size: np.ndarray) -> pd.DataFrame:
    """Return the centre `x`, `y` and the `width`, `height` of each point's cell."""
    x, y = _centres(points, size).T
    return pd.DataFrame({"x": x, "y": y, "width": size[0], "height": size[1]})


def _centres(points: np.ndarray, size: np.ndarray) -> np.ndarray:
    spacing = size * [1, 2 * ROW_HEIGHT]
    even = np.round(points / spacing) * spacing
    odd = (np.floor(points / spacing) + 0.5) * spacing
    to_even, to_odd = (np.square((points - c) / size).sum(axis=1) for c in (even, odd))
    return np.where((to_even <= to_odd)[:, None], even, odd) + 0.0


def binned_map(
    points: np.ndarray, people: np.ndarray, clusters: np.ndarray, size: np.ndarray | None = None
) -> pd.DataFrame:
    """Return each cell's rows `n`, its different `_people`, and the `cluster` commonest in it."""
    cells = hexagons(points, cell_size(points, people, clusters) if size is None else size)
    counts = cells.assign(cluster=clusters).groupby([*CELL, "cluster"]).size().unstack(fill_value=0)
    return cell_counts(cells, people).assign(cluster=counts.idxmax(axis=1).to_numpy())


def cell_counts(cells: pd.DataFrame, people: np.ndarray) -> pd.DataFrame:
    """Count the rows `n` and the different `_people` in each of the cells from `hexagons`."""
    by_cell = cells.assign(person=people).groupby(CELL)["person"]
    return by_cell.agg(n="size", _people="nunique").reset_index()


def map_table(name: str, caption: str, cells: pd.DataFrame) -> Table:
    """Declare rows from `binned_map` or `cell_counts`."""
    counts = (Count("n", "_people"),)
    return Table(name, caption, cells, counts, rows_rest_on="_people", on_page=False)
