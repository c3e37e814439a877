"""Maps of patients as counts in hexagonal cells, which can be published where points cannot."""

import numpy as np
import pandas as pd

from cohortatlas.results.disclosure import SMALLEST_COUNT

ROW_HEIGHT = np.sqrt(3) / 2


def cell_size(points: np.ndarray) -> np.ndarray:
    """The finest (width, height) at which most patients are in cells full enough to show."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    extent = np.where(high > low, high - low, 1.0)
    for across in (40, 32, 26, 21, 17, 14, 11, 9, 7, 5):
        # Rounded, so that the size does not carry any patient's exact position.
        size = np.array([float(f"{length / across:.2g}") for length in extent])
        crowd = hexagons(points, size).groupby(["x", "y"])["x"].transform("size")
        if np.mean(crowd >= SMALLEST_COUNT) >= 0.85:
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


def binned_map(points: np.ndarray, clusters: np.ndarray | None = None) -> pd.DataFrame:
    """Each cell's number of patients `n`, and the `cluster` commonest in it."""
    cells = hexagons(points, cell_size(points))
    keys = list(cells)
    if clusters is None:
        return cells.groupby(keys).size().rename("n").reset_index()
    counts = cells.assign(cluster=clusters).groupby([*keys, "cluster"]).size().unstack(fill_value=0)
    return pd.DataFrame({"n": counts.sum(axis=1), "cluster": counts.idxmax(axis=1)}).reset_index()
