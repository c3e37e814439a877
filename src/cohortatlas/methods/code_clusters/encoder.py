"""A map from codes to a latent space, which needs neither torch nor Lightning."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Encoder:
    """Maps codes to latent points."""

    layers: list[np.ndarray]
    """Each of shape (n_inputs + 1, n_outputs); the last row is the bias."""
    rectified: bool = True

    def encode(self, codes: sparse.csr_array) -> np.ndarray:
        """Return each row's latent point.

        Products are sparse, so a row is summed in the same order in any batch.
        """
        values = codes[:, : len(self.layers[0]) - 1]
        for layer in self.layers:
            values = sparse.csr_array(values, dtype=float) @ layer[:-1].astype(float) + layer[-1]
            values = np.maximum(values, 0) if self.rectified else values
        return values
