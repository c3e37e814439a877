"""The grid and the sweep at the paper's size, and a whole analysis of 500,000 patients."""

import logging
import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import davies_bouldin_score, silhouette_score
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader

from benchmarks.harness import Comparison, measure
from cohortatlas.clustering.agreement import adjusted_rand
from cohortatlas.cohort.study import select_study
from cohortatlas.disclosure.findings import complete
from cohortatlas.methods.code_clusters.fit.autoencoders import FIRST_BIAS, train_networks
from cohortatlas.methods.code_clusters.fit.design import DENOISING, Design, designs
from cohortatlas.methods.code_clusters.fit.sweep import DistinctPoints, sweep, validity
from cohortatlas.methods.code_clusters.settings import MethodSettings, Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Selection
from tests.planted_codes import planted

PATIENTS, CODES, TRAINING = 8_664, 2_263, 6_498
SETTINGS = MethodSettings(max_epochs=5, patience=5)
KS = range(2, 16)
# Without the plain autoencoders, which extrapolation would charge for noise that they do not draw.
GRID = [design for design in designs(SETTINGS) if design.kind == DENOISING]
# The stock recipe is timed on one network of each width, with both kinds of noise.
TIMED = [
    Design("zero_masking", 50, 5, 0),
    Design("salt_and_pepper", 100, 10, 0),
    Design("salt_and_pepper", 10, 20, 0),
    Design("zero_masking", 100, 30, 0),
]


class DenseAutoencoder(pl.LightningModule):
    """The same network, start and optimiser, written in the usual way."""

    def __init__(self, design: Design, prevalence: torch.Tensor) -> None:
        super().__init__()
        self.design = design
        self.encoder = torch.nn.Linear(CODES, design.latent_size)
        self.decoder = torch.nn.Linear(design.latent_size, CODES)
        for layer in (self.encoder, self.decoder):
            torch.nn.init.xavier_uniform_(layer.weight)
        self.encoder.bias.data.fill_(FIRST_BIAS)
        self.decoder.bias.data = prevalence.logit()

    def loss(self, noisy: torch.Tensor, clean: torch.Tensor) -> torch.Tensor:
        logits = self.decoder(self.encoder(noisy).relu())
        return binary_cross_entropy_with_logits(logits, clean, reduction="sum") / len(clean)

    def training_step(self, clean: torch.Tensor) -> torch.Tensor:
        draw, chance = torch.rand_like(clean), self.design.noise_level / CODES
        salt = draw < chance / 2 if self.design.noise == "salt_and_pepper" else 0.0
        return self.loss(torch.where(draw < chance, salt, clean), clean)

    def validation_step(self, clean: torch.Tensor) -> None:
        self.log("loss", self.loss(clean, clean))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), SETTINGS.learning_rate)


def paper_sized() -> tuple[sparse.csr_array, sparse.csr_array]:
    codes = planted(PATIENTS, CODES, 6, seed=1).codes.matrix
    return codes[:TRAINING], codes[TRAINING:]


def our_grid() -> tuple[float, float, np.ndarray]:
    training, held_out = paper_sized()
    start = time.process_time()
    networks = dict(zip(GRID, train_networks(GRID, training, held_out, SETTINGS, 1), strict=True))
    seconds = time.process_time() - start
    loss = np.mean([networks[design].validation_loss for design in TIMED])
    return seconds, loss, networks[TIMED[2]].encoder.encode(training)


def stock_grid() -> tuple[float, float]:
    training, held_out = (torch.as_tensor(part.toarray()) for part in paper_sized())
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    # The first optimiser imports much of torch, which must not be multiplied by extrapolation.
    DenseAutoencoder(TIMED[0], training.mean(0)).configure_optimizers().step()
    start, losses = time.process_time(), []
    for design in TIMED:
        trainer = pl.Trainer(
            max_epochs=SETTINGS.max_epochs,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(
            DenseAutoencoder(design, (training.sum(0) + 0.5) / (TRAINING + 1)),
            DataLoader(training, SETTINGS.batch_size, shuffle=True),
            DataLoader(held_out, SETTINGS.batch_size),
        )
        losses.append(trainer.callback_metrics["loss"].item())
    return (time.process_time() - start) * len(GRID) / len(TIMED), np.mean(losses)


def our_sweep(latent: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    cloud = DistinctPoints.of(latent)
    labellings = sweep(cloud, KS, seed=1)
    ward = validity(cloud, labellings, seed=1).query("algorithm == 'ward'")
    labels = [labellings["ward", k][cloud.point_of_row] for k in KS]
    return labels, ward[["silhouette", "davies_bouldin"]].to_numpy()


def stock_sweep(latent: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    models = [*map(AgglomerativeClustering, KS), *(KMeans(k, random_state=1) for k in KS)]
    labels = [model.fit_predict(latent) for model in models]
    indices = [(silhouette_score(latent, c), davies_bouldin_score(latent, c)) for c in labels]
    return labels[: len(KS)], np.array(indices[: len(KS)])


def large_analysis() -> pd.Series:
    settings = Settings(method="code_clusters", cohort="planted", truth="subtype")
    study = select_study(planted(500_000, 5_000, 6, seed=2), Selection(), settings, seed=1)
    made = run_steps(study, settings)
    made["model"].predict(study.cohort)
    return pd.Series(complete(made["findings"]).summary)


def run() -> Iterator[Comparison]:
    ours, stock = measure(our_grid), measure(stock_grid)
    (our_seconds, our_loss, latent), (stock_seconds, stock_loss) = ours.result, stock.result
    task = f"{len(GRID)} networks, {SETTINGS.max_epochs} epochs, {PATIENTS:,} x {CODES:,}"
    quality = f"held-out loss {our_loss:.2f} vs {stock_loss:.2f}"
    yield Comparison(
        task,
        our_seconds,
        stock_seconds,
        extrapolated=True,
        ours_gb=ours.peak_gb,
        stock_gb=stock.peak_gb,
        quality=quality,
    )

    ours, stock = measure(our_sweep, latent), measure(stock_sweep, latent)
    agreement = min(map(adjusted_rand, ours.result[0], stock.result[0]))
    difference = np.abs(ours.result[1] - stock.result[1]).max()
    quality = f"least ARI between Ward labels {agreement:.3f}, indices within {difference:.0e}"
    yield Comparison(
        "sweep of k = 2 to 15",
        ours.cpu_seconds,
        stock.cpu_seconds,
        ours_gb=ours.peak_gb,
        stock_gb=stock.peak_gb,
        quality=quality,
    )

    large = measure(large_analysis)
    quality = (
        f"{large.result['n_clusters']} of 6 subtypes, test ARI {large.result['ari_to_truth']:.2f}"
    )
    task = "whole analysis, 500,000 x 5,000"
    yield Comparison(task, large.cpu_seconds, ours_gb=large.peak_gb, quality=quality)
