"""The exact gradient of t-SNE's loss in the plane, for openTSNE to descend.

On a few thousand points, summing over all pairs in the processor's vectors is quicker than
openTSNE's Barnes-Hut approximation.
"""

import numba
import numpy as np
from scipy import sparse


def exact_gradient(
    embedding: np.ndarray, affinities: sparse.csr_matrix, **_: object
) -> tuple[float, np.ndarray]:
    """Return no loss, and a quarter of its gradient, as openTSNE's own functions do between reports."""
    x, y = np.ascontiguousarray(embedding.T, np.float32)
    return 0.0, _forces(x, y, affinities.indptr, affinities.indices, affinities.data)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _forces(
    x: np.ndarray, y: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, affinities: np.ndarray
) -> np.ndarray:
    pull, push = np.empty((len(x), 2)), np.empty((len(x), 2))
    zero, one, total = np.float32(0), np.float32(1), 0.0
    for i in range(len(x)):
        along_x = along_y = kernels = zero
        for j in range(len(x)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            kernel = one / (one + dx * dx + dy * dy)
            kernels += kernel
            along_x += kernel * kernel * dx
            along_y += kernel * kernel * dy
        push[i, 0], push[i, 1] = along_x, along_y
        total += float(kernels) - 1  # the point's own
        along_x = along_y = zero
        for at in range(starts[i], starts[i + 1]):
            dx, dy = x[i] - x[neighbours[at]], y[i] - y[neighbours[at]]
            weight = np.float32(affinities[at]) / (one + dx * dx + dy * dy)
            along_x += weight * dx
            along_y += weight * dy
        pull[i, 0], pull[i, 1] = along_x, along_y
    return pull - push / total
