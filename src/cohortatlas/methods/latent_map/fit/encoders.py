"""Training encoders on pairwise distances and on the phenotype in focus, as one stacked model."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from cohortatlas.cohort.study import Study
from cohortatlas.methods.latent_map.fit.baselines import principal_axes
from cohortatlas.methods.latent_map.fit.grid import TrainedEncoder
from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.fit.phenotypes import focus_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.network import LATENT, Encoder
from cohortatlas.methods.latent_map.settings import EncoderSettings
from cohortatlas.neural.replay import Replayed
from cohortatlas.neural.training import Stack, adam_corrections, adam_update, train
from cohortatlas.stats.seeds import rng_for

UNITS = 32
CLASSIFIER_UNITS = 8
BATCH_SIZE = 256
STEPS_AT_ONCE = 50
"""So many steps prepare their batches together and, on a GPU, share one launch."""
PARTNERS = 4
"""Each patient of a batch is paired with this many others."""
LEARNING_RATE = 0.02
RANK_WEIGHT, STRESS_WEIGHT = 0.6, 0.1
DECAY = 0.5
"""The penalty on the hidden layer's squared output weights, times the cases of the rarer status."""


def train_encoders(
    study: Study, profiles: Profiles, settings: EncoderSettings
) -> list[TrainedEncoder]:
    """Train an encoder for each of `label_weights`, on the training patients."""
    if settings.rule == "paper" or not settings.label_weights:
        return []
    status = focus_status(study, profiles, settings, profiles.rows_of("train"))
    weights = sorted(set(settings.label_weights)) if has_enough_cases(status) else [0.0]
    stack = Encoders(profiles.points_of("train"), status, weights, settings.steps, study.seed)
    train(stack, 1)
    return stack.encoders()


class Encoders(Stack):
    """Encoders that start as PCA, and differ only in how much the labels count.

    The loss is the `_distortion` of pairwise distances, plus that weight times the log loss of a
    small classifier on the map. Each is relative to a constant guess, so that a weight means the
    same whatever the number of features or the phenotype's rate.
    """

    points: torch.Tensor
    status: torch.Tensor
    label_weights: torch.Tensor
    state: torch.Tensor
    """(3, n_members, n_weights): the weights, then Adam's two moments."""

    def __init__(
        self, points: np.ndarray, status: np.ndarray, weights: list[float], steps: int, seed: int
    ) -> None:
        super().__init__()
        self.weights, self.steps, self.rng = weights, steps, rng_for(seed, "encoders")
        n_features = points.shape[1]
        # One scale for all features keeps their distances; the mean squared distance becomes 2.
        self.centre, self.scale = points.mean(axis=0), np.sqrt(points.var(axis=0).sum())
        known = status[~np.isnan(status)]
        rarer = max(1, min(known.sum(), len(known) - known.sum()))
        rate = (known.sum() + 1) / (len(known) + 2)
        self.entropy = float(-rate * np.log(rate) - (1 - rate) * np.log1p(-rate))
        self.decay = float(DECAY / rarer)
        self.share_known = float(max(len(known), 1) / len(status))
        first = [
            self.rng.normal(0, 1, (n_features, UNITS)),
            self.rng.normal(0, 0.5, (1, UNITS)),
            np.zeros((UNITS, LATENT)),
            principal_axes(points),
            self.rng.normal(0, 1, (LATENT, CLASSIFIER_UNITS)),
            self.rng.normal(0, 0.5, (1, CLASSIFIER_UNITS)),
            np.zeros((CLASSIFIER_UNITS, 1)),
            np.full((1, 1), np.log(rate / (1 - rate))),
        ]
        self.shapes = [part.shape for part in first]
        state = np.zeros((3, len(weights), sum(part.size for part in first)))
        state[0] = np.concatenate([part.ravel() for part in first])
        buffers = {
            "points": (points - self.centre) / self.scale,
            "status": status,
            "label_weights": weights,
            "state": state,
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(np.array(values, np.float32)))

    def run_epoch(self, epoch: int) -> None:
        """Take all the steps, on random batches, at a rate that falls to zero."""
        drawn = self.rng.integers(len(self.points), size=(self.steps, BATCH_SIZE))
        steps = torch.arange(self.steps, dtype=torch.float64, device=self.device)
        of_mean, of_square = adam_corrections(steps + 1)
        rates = LEARNING_RATE * (1 - steps / self.steps)
        factors = torch.column_stack([rates * of_mean, of_square]).float()
        rows, take_steps = torch.as_tensor(drawn, device=self.device), Replayed(self._steps)
        for first in range(0, self.steps, STEPS_AT_ONCE):
            block = slice(first, first + STEPS_AT_ONCE)
            take_steps(rows[block], factors[block])

    def _steps(self, rows: torch.Tensor, factors: torch.Tensor) -> None:
        """Take a step for each row of `factors`: Adam's corrections, with the rate in the first."""
        weights, mean, square = self.state
        for batch, own in zip(self._batches(rows), factors, strict=True):
            with torch.enable_grad():
                free = weights.detach().requires_grad_()
                [gradient] = torch.autograd.grad(self._loss(free, *batch), free)
            adam_update(weights, gradient, (mean, square), 1, own.unbind())

    def encoders(self) -> list[TrainedEncoder]:
        """Return each member as an encoder of scaled features, in whose units its map is."""
        trained = []
        layers = [layer.double().numpy() for layer in self._layers(self.state[0])[:4]]
        for weight, inner, bias, outer, linear in zip(self.weights, *layers, strict=True):
            hidden = np.vstack([inner / self.scale, bias - self.centre @ inner / self.scale])
            output = np.vstack([linear, outer * self.scale / UNITS**0.5, -self.centre @ linear])
            trained.append(TrainedEncoder(weight, Encoder(hidden, output)))
        return trained

    def _layers(self, weights: torch.Tensor) -> list[torch.Tensor]:
        parts = weights.split([rows * units for rows, units in self.shapes], dim=1)
        return [part.view(-1, *shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def _batches(self, rows: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
        """Yield what `_loss` takes for each step's rows. All steps' are worked out together."""
        points, status = self.points[rows].mT.contiguous(), self.status[rows]
        true = _distances(points)
        # Searching for values in their order is twice as quick.
        ordered, places = true.sort()
        below, up_to = (torch.searchsorted(ordered, ordered, side=s) for s in ("left", "right"))
        ranks = true.scatter(1, places, (below + up_to).float())
        ranks = normalize(ranks - ranks.mean(dim=1, keepdim=True))
        counted = ~status.isnan() / (BATCH_SIZE * self.entropy * self.share_known)
        return zip(points, true, ranks, status.nan_to_num(), counted, strict=True)

    def _loss(
        self,
        weights: torch.Tensor,
        points: torch.Tensor,
        true: torch.Tensor,
        ranks: torch.Tensor,
        status: torch.Tensor,
        counted: torch.Tensor,
    ) -> torch.Tensor:
        inner, bias, outer, linear, *classifier = self._layers(weights)
        # Patients lie along the last axis, since operations along a short one are slow.
        points = points.expand(len(weights), -1, -1)
        hidden = bias.mT.baddbmm(inner.mT, points).tanh()
        positions = linear.mT.bmm(points).baddbmm(outer.mT, hidden, alpha=UNITS**-0.5)
        distortion = _distortion(_distances(positions), true, ranks)
        units = classifier[1].mT.baddbmm(classifier[0].mT, positions).tanh()
        log_odds = classifier[3].baddbmm(classifier[2].mT, units).squeeze(1)
        target = status.expand_as(log_odds)
        log_loss = binary_cross_entropy_with_logits(log_odds, target, reduction="none") @ counted
        penalty = self.decay * outer.square().sum(dim=(1, 2))
        return (distortion + self.label_weights * (log_loss + penalty)).sum()


def _distortion(on_map: torch.Tensor, true: torch.Tensor, ranks: torch.Tensor) -> torch.Tensor:
    """Return how badly each member's (n_members, n_pairs) distances follow the true ones.

    Most of it is one minus a smooth stand-in for Spearman's correlation. Ranks have no scale, and
    ignore how far away an outlier is, so the squared error is added. The true distances' `ranks`
    are centred, and of unit norm.
    """
    # A log-logistic curve, which is close to the distribution function of most sets of distances.
    cubes = on_map**3
    soft_ranks = cubes / (cubes + true.mean() ** 3)
    centred = soft_ranks - soft_ranks.mean(dim=1, keepdim=True)
    correlation = centred @ ranks / centred.norm(dim=1).clamp(min=1e-8)
    return RANK_WEIGHT * (1 - correlation) + STRESS_WEIGHT * (on_map - true).square().mean(dim=1)


def _distances(points: torch.Tensor) -> torch.Tensor:
    """Return the distances from each of the (n, n_axes, n_patients) to the PARTNERS before it."""
    partners = torch.stack([points.roll(shift + 1, -1) for shift in range(PARTNERS)], 1)
    # The root has no gradient at zero, where identical patients lie.
    return ((points[:, None] - partners).square().sum(2).flatten(1) + 1e-8).sqrt()
