"""t-SNE of a few thousand distinct points. Importing this module takes a second."""

import numpy as np
from openTSNE import TSNE

FEWEST_POINTS = 8


def tsne_layout(points: np.ndarray, perplexity: float, seed: int, *, brief: bool) -> np.ndarray:
    """Return (n, 2) positions by t-SNE. A `brief` layout takes half of openTSNE's usual steps."""
    if len(points) < FEWEST_POINTS:
        angles = np.linspace(0, 2 * np.pi, len(points), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    steps = 125 if brief else 250
    tsne = TSNE(
        perplexity=min(perplexity, (len(points) - 1) / 3),
        early_exaggeration_iter=steps,
        n_iter=2 * steps,
        neighbors="exact",
        negative_gradient_method="bh",
        random_state=seed,
    )
    return np.array(tsne.fit(points))
