"""t-SNE of a few thousand distinct points. Importing this module takes a second."""

import numpy as np
from openTSNE import TSNE
from openTSNE.affinity import MultiscaleMixture
from openTSNE.nearest_neighbors import Sklearn

FEWEST_POINTS = 8
# On a few thousand points, this keeps nearly as many nearest neighbours as 750 steps do.
BRIEF = {"early_exaggeration_iter": 50, "n_iter": 100, "theta": 0.8}


def tsne_layout(
    points: np.ndarray, perplexity: float, seed: int, *, brief: bool, gradient: object = "bh"
) -> np.ndarray:
    """Return (n, 2) positions by t-SNE. A `brief` layout takes a fifth of openTSNE's usual steps."""
    if len(points) < FEWEST_POINTS:
        angles = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    perplexity = min(perplexity, (len(points) - 1) / 3)
    # Left to choose an index, openTSNE spends a second importing pynndescent, even for exact search.
    index = Sklearn(points, min(len(points) - 1, int(3 * perplexity)))
    affinities = MultiscaleMixture(perplexities=perplexity, knn_index=index)
    tsne = TSNE(negative_gradient_method=gradient, random_state=seed, **(BRIEF if brief else {}))
    return np.array(tsne.fit(points, affinities=affinities))
