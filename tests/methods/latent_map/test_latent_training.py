"""The stack against plain PyTorch."""

import sysconfig

import numpy as np
import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor import config as inductor

from cohortatlas.methods.latent_map.fit import training
from cohortatlas.methods.latent_map.fit.grid import PAPER_LAYERS, default_layers, networks, runs_of
from cohortatlas.methods.latent_map.fit.training import epoch_order, train_slice
from cohortatlas.methods.latent_map.network import layer_shapes, unflatten
from cohortatlas.methods.latent_map.settings import GridSettings, slice_names

# Not a multiple of the batch size, so the last batch is short.
POINTS = np.random.default_rng(0).beta(2, 3, (75, 5))
SEED = 3


def trained(points=POINTS, **grid):
    settings = GridSettings(**{"learning_rate": [0.005], "epochs": [1, 4], "batch_size": 16} | grid)
    runs = [
        run for name in slice_names(settings) for run in train_slice(points, settings, name, SEED)
    ]
    return sorted(runs, key=lambda member: member.run)


def trained_alone(run, points, epochs):
    """The encoder, and the weights after each epoch."""
    shapes = layer_shapes(points.shape[1], run.layers)
    linears, modules = [nn.Linear(rows - 1, units) for rows, units in shapes], []
    start = unflatten(run.first_weights(points.shape[1], SEED), shapes)
    for depth, (linear, layer) in enumerate(zip(linears, start, strict=True)):
        linear.load_state_dict(
            {"weight": torch.tensor(layer[:-1].T), "bias": torch.tensor(layer[-1])}
        )
        if run.activation == "sigmoid" or linear is linears[-1]:
            modules += [linear, nn.Sigmoid()]
        else:
            modules += [linear, nn.Identity() if depth == len(run.layers) else nn.ReLU()]
    network, history = nn.Sequential(*modules), {}
    optimiser = torch.optim.Adam(network.parameters(), run.learning_rate)
    for epoch in range(epochs):
        rows = torch.tensor(points[epoch_order(len(points), epoch, SEED)]).float()
        for batch in rows.split(run.batch_size):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(batch), batch, reduction="sum").backward()
            optimiser.step()
        layers = [torch.vstack([linear.weight.T, linear.bias]).ravel() for linear in linears]
        history[epoch + 1] = torch.cat(layers).detach().numpy()
    return network[: len(modules) // 2], history


def assert_as_if_alone(members, points=POINTS):
    for member in members:
        encoder, history = trained_alone(member.run, points, max(member.epochs))
        np.testing.assert_allclose(member.weights, [history[e] for e in member.epochs], atol=2e-5)
        *_, (_, network) = networks([member])
        expected = encoder(torch.tensor(points).float()).detach()
        np.testing.assert_allclose(network.encode(points), expected, atol=1e-4)


def test_every_member_follows_the_weights_of_that_network_trained_alone():
    members = trained(learning_rate=[0.005, 0.0001])
    assert len(members) == 36
    assert_as_if_alone(members)


@pytest.mark.parametrize("n_features", [2, 12])
def test_any_shapes_share_a_frame(n_features):
    points = np.random.default_rng(1).random((40, n_features))
    assert_as_if_alone(trained(points, layers=[[], [1], [3, 9], [7, 1, 4]]), points)


def test_a_diverging_member_harms_no_other():
    alone = trained(layers=[[], [5, 4]])
    together = trained(layers=[[], [5, 4]], learning_rate=[0.005, 1e38])
    assert any(np.isnan(member.weights).any() for member in together[1::2])
    for a, b in zip(alone, together[::2], strict=True):
        np.testing.assert_array_equal(a.weights, b.weights)


def test_slicing_changes_no_weights():
    whole, sliced = trained(), trained(slices=4)
    for a, b in zip(whole, sliced, strict=True):
        assert a.run == b.run
        np.testing.assert_array_equal(a.weights, b.weights)
    assert len(trained(layers=[[3]], slices=5)) == 2


@pytest.fixture
def always_compiling(monkeypatch):
    monkeypatch.setattr(training, "STEPS_WORTH_COMPILING", 0)
    torch.compiler.reset()
    counters.clear()
    with inductor.patch(compile_threads=1):
        yield


def test_the_compiled_step_gives_the_same_weights(always_compiling):
    if not training.can_compile():
        pytest.skip("needs a C++ compiler and Python.h")
    assert_as_if_alone(trained(layers=[[], [3]], batch_size=[16, 32]))
    assert counters["stats"]["unique_graphs"] >= 1
    assert not counters["graph_break"]


def test_without_a_compiler_the_step_runs_uncompiled(always_compiling):
    with inductor.patch({"cpp.cxx": ("no-such-compiler",)}):
        assert_as_if_alone(trained(layers=[[], [3]]))
    assert not counters["stats"]["unique_graphs"]


def test_without_pythons_headers_the_step_runs_uncompiled(always_compiling, monkeypatch, tmp_path):
    real = sysconfig.get_path

    def without_headers(name, *arguments, **options):
        return str(tmp_path) if name == "include" else real(name, *arguments, **options)

    monkeypatch.setattr(sysconfig, "get_path", without_headers)
    assert_as_if_alone(trained(layers=[[]]))
    assert not counters["stats"]["unique_graphs"]


def test_a_failure_to_compile_is_not_hidden(always_compiling, monkeypatch):
    def failing_backend(graph, inputs):
        raise RuntimeError("cannot compile")

    compile_step = torch.compile
    monkeypatch.setattr(training, "can_compile", lambda: True)
    monkeypatch.setattr(
        torch, "compile", lambda step, **_: compile_step(step, backend=failing_backend)
    )
    with pytest.raises(RuntimeError, match="cannot compile"):
        trained(layers=[[]])


def test_the_default_grid_is_the_papers_and_widens_with_the_features():
    grid = GridSettings()
    runs = [run for size in grid.batch_size for run in runs_of(grid, 5, size)]
    assert len(runs) * len(grid.epochs) == 1728
    assert default_layers(5) == PAPER_LAYERS
    assert default_layers(20)[7] == [10, 8, 6]
