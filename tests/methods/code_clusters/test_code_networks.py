import numpy as np
import pytest
import torch
from planted_codes import planted
from sklearn.decomposition import PCA, FactorAnalysis
from torch.nn.functional import binary_cross_entropy_with_logits

from cohortatlas.methods.code_clusters.fit.autoencoders import (
    Network,
    backpropagate,
    batches,
    corrupt,
    summed_loss,
    train_networks,
)
from cohortatlas.methods.code_clusters.fit.design import Design, designs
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


@pytest.mark.parametrize("hidden", [0, 7])
def test_loss_and_gradients_match_autograd(hidden):
    rng = np.random.default_rng(0)
    network = Network(Design("salt_and_pepper", 10, 4, hidden), np.full(60, 0.1), rng)
    noisy = corrupt(CODES, "salt_and_pepper", 10, rng)
    last = batches(noisy, CODES, 128, torch.device("cpu"))[-1]
    backpropagate(network.layers(0), network.layers(1), last)

    layers = [layer.clone().requires_grad_() for layer in network.layers(0)]
    values, clean = (torch.as_tensor(m[512:].toarray()) for m in (noisy, CODES))
    for layer in layers:
        values = values.relu() @ layer[:-1] + layer[-1]
    loss = binary_cross_entropy_with_logits(values, clean, reduction="sum")
    loss.backward()
    assert summed_loss(network.layers(0), last).item() == pytest.approx(loss.item(), rel=1e-5)
    for layer, gradient in zip(layers, network.layers(1), strict=True):
        torch.testing.assert_close(gradient, layer.grad, atol=1e-4, rtol=1e-4)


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
