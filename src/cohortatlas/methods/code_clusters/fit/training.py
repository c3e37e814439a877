"""Train the grid of autoencoders, choose one, and fit PCA and factor analysis to compare."""

import warnings
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import FactorAnalysis
from sklearn.exceptions import ConvergenceWarning

from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.fit.autoencoders import train_networks
from cohortatlas.methods.code_clusters.fit.copies import copied_rows
from cohortatlas.methods.code_clusters.fit.design import DENOISING, PLAIN, designs
from cohortatlas.methods.code_clusters.fit.refits import among, is_left_out
from cohortatlas.methods.code_clusters.fit.representations import (
    Representation,
    Representations,
    commonest_codes,
)
from cohortatlas.methods.code_clusters.fit.sweep import DistinctPoints, sweep
from cohortatlas.methods.code_clusters.mixture import MAX_CODES, Mixture
from cohortatlas.methods.code_clusters.settings import ALGORITHMS, NetworkSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

MIN_TRAINING_ROWS = 50
STOPPING_ROWS = 1_000
SCREENING_ROWS = 2_000
# Fixed, so that changing `k` retrains nothing.
SCREENING_KS = (4, 8, 12)
SCORES = [f"{algorithm}_score" for algorithm in ALGORITHMS]
FACTOR_STEPS = 15


def train_representations(
    study: Study, balanced: np.ndarray, settings: NetworkSettings
) -> Representations:
    """Train the grid, choose a network on validation patients, and refit it to new samples."""
    _check_size(study, balanced)
    keys = commonest_codes(study)
    is_copy = copied_rows(study, study.cohort.codes.select(keys))
    keys = keys[: settings.max_codes]
    codes, rng = study.cohort.codes.select(keys), rng_for(study.seed, "learning")
    rows = at_most(settings.sample, among(balanced, ~is_copy), rng)
    validation = among(study.rows("validation"), ~is_copy)
    stopping = codes[at_most(STOPPING_ROWS, validation, rng)]
    screening = [codes[at_most(SCREENING_ROWS, r, rng)] for r in (rows, validation)]
    seed = seed_for(study.seed, "networks")

    def scores(encoder: Encoder) -> dict[str, float]:
        return screen(encoder, screening[0], screening[1], seed)

    tried = designs(settings)
    networks = train_networks(tried, codes[rows], stopping, settings, seed)
    table = [
        {"representation": design.kind, **asdict(design), "epochs": network.epochs}
        | {"validation_loss": network.validation_loss, **scores(network.encoder)}
        for design, network in zip(tried, networks, strict=True)
    ]
    denoising = pd.DataFrame(table).loc[[design.kind == DENOISING for design in tried]]
    ranked = denoising[SCORES].mean(axis=1).sort_values(ascending=False, kind="stable").index
    best = int(ranked[0])
    design = tried[best]
    linear = linear_encoders(codes[rows][:, :MAX_CODES], design.latent_size, seed)
    for name, encoder in linear.items():
        table.append({"representation": name, "latent_size": design.latent_size} | scores(encoder))
    plain = networks[tried.index(replace(design, noise="none", noise_level=0))].encoder

    def repeat(draw: int) -> Representation:
        # Which network and which patients came first is partly luck, so refits take the runners-up
        # in turn, and every other one is not undersampled.
        rival, is_seen = tried[ranked[(draw + 1) % len(ranked)]], ~is_left_out(study, draw)
        drawn = balanced_training_rows(study, None if draw % 2 else settings.group, draw + 1)
        drawn = at_most(settings.sample, among(drawn[is_seen[drawn]], ~is_copy), rng)
        if not len(drawn):
            raise InputError("code_clusters needs more training patients who are different people.")
        fresh = seed_for(seed, "repeat", draw)
        [network] = train_networks([rival], codes[drawn], stopping, settings, fresh)
        return represented(network.encoder, drawn, table[tried.index(rival)])

    def represented(encoder: Encoder, fitted: np.ndarray, row: dict) -> Representation:
        return Representation(encoder, fitted, ALGORITHMS[np.argmax([row[s] for s in SCORES])])

    chosen = represented(networks[best].encoder, rows, table[best])
    whole = dict.fromkeys(["noise_level", "hidden_size", "epochs"], "Int64")
    return Representations(
        keys,
        design,
        chosen,
        {name: replace(chosen, encoder=e) for name, e in ({PLAIN: plain} | linear).items()},
        [repeat(draw) for draw in range(settings.repeats)],
        pd.DataFrame(table).astype(whole).assign(chosen=np.arange(len(table)) == best),
        is_copy,
    )


def screen(
    encoder: Encoder, training: sparse.csr_array, validation: sparse.csr_array, seed: int
) -> dict[str, float]:
    """Return each algorithm's gain over one cluster, in validation log-likelihood.

    Unlike a silhouette or a reconstruction loss, this is comparable between latent spaces.
    """
    cloud = DistinctPoints.of(encoder.encode(training))
    training, validation = training[:, :MAX_CODES], validation[:, :MAX_CODES]
    sensitivity = np.full(training.shape[1], 0.5)

    def score(labels: np.ndarray) -> float:
        mixture = Mixture.from_labels(training, labels[cloud.point_of_row], sensitivity)
        return mixture.log_likelihoods(validation).mean()

    ks = [min(k, len(cloud.points)) for k in SCREENING_KS]
    labellings, baseline = sweep(cloud, ks, seed), score(np.zeros(len(cloud.points), int))
    return {
        column: float(np.mean([score(labellings[algorithm, k]) for k in ks]) - baseline)
        for column, algorithm in zip(SCORES, ALGORITHMS, strict=True)
    }


def _check_size(study: Study, balanced: np.ndarray) -> None:
    if len(balanced) < MIN_TRAINING_ROWS <= len(study.rows("train")):
        raise InputError(
            f"Undersampling to the smallest group leaves fewer than {MIN_TRAINING_ROWS} training "
            "patients. List the larger groups under `classes`, or leave out `group`."
        )
    if len(balanced) < MIN_TRAINING_ROWS or not all(len(study.rows(part)) for part in PARTS):
        raise InputError(
            f"code_clusters needs at least {MIN_TRAINING_ROWS} training patients, and some held out. "
            "Select more patients, or change `split`."
        )


def linear_encoders(codes: sparse.csr_array, size: int, seed: int) -> dict[str, Encoder]:
    """Fit PCA and factor analysis to the covariance, so the patients' matrix stays sparse."""
    codes = codes.astype(float)
    mean = codes.mean(axis=0)
    covariance = (codes.T @ codes).toarray() / codes.shape[0] - np.outer(mean, mean)
    # The ridge keeps a code that duplicates another from becoming a factor without noise.
    variances, axes = np.linalg.eigh(covariance + 1e-3 * np.eye(len(mean)))
    size = min(size, len(mean))
    half = (axes * np.sqrt(variances * len(mean))).T
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        factors = FactorAnalysis(size, max_iter=FACTOR_STEPS, random_state=seed)
        factors.fit(np.vstack([half, -half]))
    projections = {
        "PCA": axes[:, ::-1][:, :size],
        "Factor analysis": factors.transform(np.eye(len(mean))),
    }
    return {
        name: Encoder([np.vstack([weights, -mean @ weights])], rectified=False)
        for name, weights in projections.items()
    }
