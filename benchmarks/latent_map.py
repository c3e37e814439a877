"""The paper's whole grid on 12,884 patients, and retrieval among a million."""

import os
import tempfile
import time
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.harness import Comparison, measure
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.latent_map.fit.choice import CHOSEN
from cohortatlas.methods.latent_map.fit.grid import PAPER_LAYERS, Run, networks
from cohortatlas.methods.latent_map.fit.profiles import reduce_profiles
from cohortatlas.methods.latent_map.model import SIMILAR, Model
from cohortatlas.methods.latent_map.network import Network, layer_shapes, unflatten
from cohortatlas.methods.latent_map.settings import Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Grouping
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

SETTINGS = Settings(
    method="latent_map",
    cohort="febrile",
    features={"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"},
    phenotypes=["shock"],
    baselines=[],
    rule="paper",
)
COMPARED = {
    "layers": [3],
    "activation": "sigmoid",
    "learning_rate": 0.005,
    "epochs": 30,
    "batch_size": 32,
}
PAST_PATIENTS = 1_000_000
QUERIES = 200


def run():
    study = febrile_study()
    ours = measure(whole_grid, study, SETTINGS)
    # The seconds that one epoch takes, summed over the grid's runs.
    stock = measure(plain_epoch, reduce_profiles(study, SETTINGS).points_of("train"))
    quality = f"{ours.result}; {measure(trained_both_ways, study).result}"
    yield Comparison(
        "whole grid with compiling and metrics, against plain PyTorch runs that keep checkpoints",
        ours.cpu_seconds,
        stock.result * max(SETTINGS.epochs),
        extrapolated=True,
        ours_gb=ours.peak_gb,
        stock_gb=stock.peak_gb,
        quality=quality,
    )
    yield measure(retrieval, study).result


def febrile_study():
    simulation = SimulationSpec(kind="febrile")
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(simulation, 1, folder)
        cohort = read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder))
    return select_study(cohort, SETTINGS, Grouping(), seed=1)


def whole_grid(study, settings):
    with tempfile.TemporaryDirectory() as empty_cache:
        # Compiling starts from nothing and stays in this process, so that all of it is counted.
        os.environ.update(
            TMPDIR=empty_cache,
            TORCHINDUCTOR_CACHE_DIR=empty_cache,
            TORCHINDUCTOR_COMPILE_THREADS="1",
        )
        tempfile.tempdir = empty_cache
        made = run_steps(study, settings, until="choice")
    choice, scores = made["choice"], made["scores"]
    chosen = choice.grid.loc[choice.rows[CHOSEN]]
    return (
        f"{sum(map(len, scores)):,} settings; the chosen has validation Spearman "
        f"{chosen['spearman']:.3f} and GMM ratio {chosen['gmm_ratio']:.3f}"
    )


def plain_epoch(points):
    """Times an epoch of every shape of network. The learning rate does not change the cost."""
    import torch

    torch.set_num_threads(1)
    rows, seconds = torch.tensor(points, dtype=torch.float32), 0.0
    for layers, activation, size in product(PAPER_LAYERS, SETTINGS.activation, SETTINGS.batch_size):
        network = plain_network(rows.shape[1], layers, activation)
        optimiser = torch.optim.Adam(network.parameters())
        start = time.process_time()
        plain_steps(network, optimiser, rows[torch.randperm(len(rows))].split(size))
        seconds += time.process_time() - start
    return seconds * len(SETTINGS.learning_rate)


def plain_steps(network, optimiser, batches):
    for batch in batches:
        optimiser.zero_grad()
        (network(batch) - batch).square().sum().backward()
        optimiser.step()


def trained_both_ways(study):
    """One setting from the same first weights and order of rows, since the stock grid takes hours."""
    import torch

    from cohortatlas.methods.latent_map.fit.training import epoch_order, train_slice

    settings = SETTINGS.model_copy(update={name: [value] for name, value in COMPARED.items()})
    profiles, size = reduce_profiles(study, settings), COMPARED["batch_size"]
    points, held_out = profiles.points_of("train"), profiles.points_of("validation")
    [trained] = train_slice(points, settings, f"{size}_0", study.seed)
    [(_, ours)], run = networks([trained]), trained.run

    plain, rows = plain_network(5, run.layers, run.activation), torch.tensor(points).float()
    first = unflatten(run.first_weights(5, study.seed), layer_shapes(5, run.layers))
    for layer, weights in zip((m for m in plain if hasattr(m, "bias")), first, strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(weights[:-1].T), torch.tensor(weights[-1])
    optimiser = torch.optim.Adam(plain.parameters(), run.learning_rate)
    for epoch in range(COMPARED["epochs"]):
        plain_steps(plain, optimiser, rows[epoch_order(len(rows), epoch, study.seed)].split(size))
    rebuilt = (
        ours.decode(ours.encode(held_out)),
        plain(torch.tensor(held_out).float()).detach().numpy(),
    )
    errors = [np.square(rows - held_out).sum(axis=1).mean() for rows in rebuilt]
    return "one setting's validation loss {:.4f} vs {:.4f}".format(*errors)


def plain_network(n_features, hidden, activation):
    from torch import nn

    widths = [n_features, *hidden, 2, *reversed(hidden), n_features]
    modules = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=1):
        modules.append(nn.Linear(inputs, outputs))
        if activation == "sigmoid" or depth == len(widths) - 1:
            modules.append(nn.Sigmoid())
        elif depth != len(hidden) + 1:
            modules.append(nn.ReLU())
    return nn.Sequential(*modules)


def retrieval(study):
    """From typed-in values to the table of similar patients. The weights do not change the cost."""
    rng, profiles = np.random.default_rng(1), reduce_profiles(study, SETTINGS)
    space = profiles.space
    values = space.values(study.cohort)
    values = values[~np.isnan(values).any(axis=1)]
    values = rng.choice(values, PAST_PATIENTS + QUERIES)
    values *= rng.lognormal(0, 0.01, values.shape)
    queries, past = values[:QUERIES], values[QUERIES:]
    network = Network(5, [3], "sigmoid", Run([3], "sigmoid", 1e-3, 16).first_weights(5, seed=1))
    ids = pd.DataFrame({"id": np.arange(PAST_PATIENTS).astype(str)})
    status = pd.DataFrame({"shock": rng.binomial(1, 0.1, PAST_PATIENTS).astype(float)})
    model = Model(space, network, 100, ids, network.encode(space.points(past)), past, status)

    def indexed(patient):
        return model.similar(model.place(patient))

    def scanned(patient):
        distances = cdist([model.place(patient)], model.positions)[0]
        return ids.iloc[np.argpartition(distances, SIMILAR)[:SIMILAR]]

    def timed(search, patients):
        start = time.process_time()
        found = [set(search(patient)["id"]) for patient in patients]
        return (time.process_time() - start) / len(patients), found

    patients = [dict(zip(space.features, row, strict=True)) for row in queries]
    first, _ = timed(indexed, patients[:1])
    (ours, found), (stock, expected) = timed(indexed, patients), timed(scanned, patients)
    same = np.mean([a == b for a, b in zip(found, expected, strict=True)])
    quality = f"same patients in {same:.0%} of queries; the first builds the index in {first:.2f} s"
    return Comparison(f"the {SIMILAR} nearest of a million patients", ours, stock, quality=quality)
