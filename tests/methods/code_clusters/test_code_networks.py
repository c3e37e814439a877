import numpy as np
import pytest
import torch
from planted_codes import planted
from sklearn.decomposition import PCA, FactorAnalysis
from torch.nn.functional import binary_cross_entropy_with_logits

from cohortatlas.methods.code_clusters.fit import autoencoders
from cohortatlas.methods.code_clusters.fit.autoencoders import (
    GRADIENT,
    WEIGHTS,
    Grid,
    backpropagate,
    summed_losses,
    train_networks,
)
from cohortatlas.methods.code_clusters.fit.batches import batches, corrupt
from cohortatlas.methods.code_clusters.fit.design import designs
from cohortatlas.methods.code_clusters.fit.training import linear_encoders
from cohortatlas.methods.code_clusters.settings import NetworkSettings

CODES = planted(600, 60, 3, seed=1).codes.matrix


def test_the_default_grid_is_the_papers_with_a_plain_network_of_each_width():
    grid = designs(NetworkSettings())
    assert (len(grid), sum(design.noise_level == 0 for design in grid)) == (28, 4)


@pytest.mark.parametrize(
    ("noise", "on", "off"), [("zero_masking", 0, 0.4), ("salt_and_pepper", 0.2, 0.2)]
)
def test_noise_flips_the_stated_share_of_features(noise, on, off):
    noisy = corrupt(CODES, noise, 24, np.random.default_rng(0)).toarray()
    clean = CODES.toarray() == 1
    assert set(np.unique(noisy)) == {0, 1}
    assert (noisy[~clean].mean(), 1 - noisy[clean].mean()) == pytest.approx((on, off), abs=0.015)


@pytest.mark.parametrize("max_outputs", [1, autoencoders.MAX_OUTPUTS])
def test_every_networks_loss_and_gradients_match_autograd(max_outputs, monkeypatch):
    monkeypatch.setattr(autoencoders, "MAX_OUTPUTS", max_outputs)
    settings = NetworkSettings(noise_level=10, latent_size=[3, 4], hidden_size=[0, 7])
    grid, rng = Grid(designs(settings), CODES, CODES, settings, 0), np.random.default_rng(0)
    grid.stalled[4] = settings.patience
    noisy = [corrupt(CODES, *noise, rng) for noise in grid.noises]
    last = batches(noisy, CODES, 128, torch.device("cpu"))[-1]
    weights, gradients, groups = grid.layers(WEIGHTS), grid.layers(GRADIENT), list(grid.groups())
    backpropagate(weights, gradients, groups, last, n_rare=0)
    losses = summed_losses(weights, groups, last)

    assert not any(part.any() for part in grid.parts(4, gradients))
    for network in grid.unfinished():
        parts = [part.clone().requires_grad_() for part in grid.parts(network, weights)]
        place = grid.places[network]
        values, clean = (torch.as_tensor(m[512:].toarray()) for m in (noisy[place[0]], CODES))
        for layer in [torch.cat(parts[:2]), *parts[2:]]:
            values = values.relu() @ layer[:-1] + layer[-1]
        loss = binary_cross_entropy_with_logits(values, clean, reduction="sum")
        loss.backward()
        assert losses[place].item() == pytest.approx(loss.item(), rel=1e-5)
        for part, gradient in zip(parts, grid.parts(network, gradients), strict=True):
            torch.testing.assert_close(gradient, part.grad, atol=1e-4, rtol=1e-4)


def test_the_gradient_from_blocks_of_rare_codes_is_right_on_average():
    settings = NetworkSettings(noise_level=10, latent_size=3, hidden_size=[0, 7])
    grid, rng = Grid(designs(settings), CODES, CODES, settings, 0), np.random.default_rng(0)
    noisy = [corrupt(CODES, *noise, rng) for noise in grid.noises]

    def gradient(rows, n_rare):
        [batch] = batches([copy[rows] for copy in noisy], CODES[rows], 64, torch.device("cpu"))
        layers = grid.layers(WEIGHTS), grid.layers(GRADIENT)
        backpropagate(*layers, list(grid.groups()), batch, n_rare)
        return grid.state[GRADIENT].clone()

    # Over these turns, every patient meets every block of codes once.
    turns = [np.roll(np.arange(64), shift) for shift in range(0, 64, 64 // autoencoders.BLOCKS)]
    sampled, exact = torch.stack([gradient(rows, 40) for rows in turns]), gradient(turns[0], 0)
    assert not torch.allclose(sampled[0], exact, atol=0.01)
    torch.testing.assert_close(sampled.mean(0), exact, atol=1e-3, rtol=1e-4)


def test_a_network_stops_early_and_is_the_same_alone_as_in_a_grid():
    settings = NetworkSettings(noise_level=10, latent_size=[3, 6], max_epochs=200)
    grid, data = designs(settings), (CODES[:500], CODES[500:], settings, 1)
    together, [alone] = train_networks(grid, *data)[3], train_networks(grid[3:4], *data)
    assert together.epochs == alone.epochs < 200
    np.testing.assert_allclose(together.encoder.layers[0], alone.encoder.layers[0], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "reference"), [("PCA", PCA(2)), ("Factor analysis", FactorAnalysis(2))]
)
def test_linear_encoders_match_scikit_learn(name, reference):
    ours = linear_encoders(CODES, 2, seed=0)[name].encode(CODES)
    theirs = reference.fit_transform(CODES.toarray().astype(float))
    assert (np.abs(np.corrcoef(ours.T, theirs.T).diagonal(2)) > 0.99).all()
