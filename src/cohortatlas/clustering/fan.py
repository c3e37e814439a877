"""One population that fans out: patients differ in one severity, and the sicker vary more.

Severity is standard normal. Each column's mean is a line in it, and so is the log of its variance.
"""

import numpy as np

from cohortatlas.clustering.latent_classes import normalise

SEVERITIES = np.linspace(-3, 3, 15)
LOG_PRIOR = -np.square(SEVERITIES) / 2 - np.log(np.exp(-np.square(SEVERITIES) / 2).sum())
STEPS = 12
MAX_GROWTH = 1.5
"""Of the log of a variance, for each standard deviation of severity."""


def fan_log_densities(points: np.ndarray, n: int, posteriors: np.ndarray) -> np.ndarray:
    """Return every point's log density under a fan that EM fits to the first n.

    Severity starts along the line on which the classes of `posteriors`, (n, k), differ most.
    """
    own, d = points[:n], points.shape[1]
    shares, growths = _first_shares(own, posteriors), np.zeros(d)
    for step in range(STEPS):
        narrowing = np.exp(-np.outer(SEVERITIES, growths) / 2)
        means = _lines(own, shares, np.square(narrowing))
        residuals = ((points if step == STEPS - 1 else own) - means[:, None]) * narrowing[:, None]
        scatters = (residuals[:, :n] * shares[..., None]).swapaxes(1, 2) @ residuals[:, :n]
        scatter = scatters.sum(axis=0)
        root = np.linalg.cholesky((scatter + 2 * np.diag(np.diag(scatter) / n + 1e-6)) / (n + 2))
        whitening = np.linalg.inv(root).T
        whitened = residuals @ whitening
        distances = np.einsum("gnd,gnd->gn", whitened, whitened)
        log_joint = (LOG_PRIOR - SEVERITIES * growths.sum() / 2)[:, None] - distances / 2
        growths = _improved(growths, scatters * (whitening @ whitening.T), shares.sum(axis=1))
        likelihoods = normalise(log_joint)
        shares = log_joint[:, :n]
    return likelihoods - np.log(np.diag(root)).sum() - d / 2 * np.log(2 * np.pi)


def _first_shares(points: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Each point's chance of each severity, (severity, point), from its place between the classes."""
    centred = points - points.mean(axis=0)
    between = posteriors.T @ centred / np.sqrt(posteriors.sum(axis=0) + 1)[:, None]
    along = centred @ np.linalg.svd(between, full_matrices=False)[2][0]
    shares = LOG_PRIOR[:, None] - 2 * np.square(SEVERITIES[:, None] - along / (along.std() or 1))
    normalise(shares)
    return shares


def _lines(points: np.ndarray, shares: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The means (severity, column), by weighted least squares."""
    basis = np.vander(SEVERITIES, 2)
    gram = np.einsum("g,gd,ga,gb->dab", shares.sum(axis=1), precisions, basis, basis)
    sums = (precisions * (shares @ points)).T @ basis
    return basis @ np.linalg.solve(gram + 1e-6 * np.eye(2), sums[..., None])[..., 0].T


def _improved(growths: np.ndarray, products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """One Newton step. `products` are each severity's scatter times the precision, by element."""
    slope = SEVERITIES @ (products.sum(axis=2) - sizes[:, None])
    curvature = np.tensordot(np.square(SEVERITIES), products, 1) + sizes.sum() * np.eye(
        len(growths)
    )
    return (growths + 2 * np.linalg.solve(curvature, slope)).clip(-MAX_GROWTH, MAX_GROWTH)
