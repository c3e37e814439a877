"""Building the saved model around the chosen network."""

import numpy as np

from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.methods.latent_map.fit.choice import CHOSEN, Choice
from cohortatlas.methods.latent_map.fit.phenotypes import fit_forecast, open_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.risk_models import Labelled, choose_risk_model
from cohortatlas.methods.latent_map.fit.scoring import neighbour_count
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.risk import NeighbourRisk
from cohortatlas.methods.latent_map.settings import ModelSettings
from cohortatlas.methods.latent_map.timeline import Timeline

MAX_ROWS = 50_000
"""The most training patients, and validation patients, for a regression."""


def build_model(study: Study, profiles: Profiles, choice: Choice, settings: ModelSettings) -> Model:
    """Place the training patients on the chosen map, and choose each phenotype's risk model."""
    space, network = profiles.space, choice.networks[CHOSEN]
    forecast = fit_forecast(study, settings, space.as_of)
    # Shuffled, so that the file's order does not decide which identical patients are retrieved.
    past, held_out = (
        study.cohort.take(_shuffled(study, profiles.rows_of(part)))
        for part in ("train", "validation")
    )
    values, neighbours = space.values(past), neighbour_count(len(past), settings)
    points, held_out_points = space.points(values), space.points(space.values(held_out))
    positions = network.encode(points)
    status, held_out_status = (open_status(c, settings, forecast) for c in (past, held_out))
    risk_models = {}
    for name in status:
        training = _labelled(points, status[name].to_numpy(), past.people)
        validation = _labelled(held_out_points, held_out_status[name].to_numpy(), held_out.people)
        near = NeighbourRisk(positions, status[name].to_numpy(), neighbours)
        risks = near.at(network.encode(validation.points))
        risk_models[name] = choose_risk_model(training, validation, risks)
    charts = known_by(past, space.as_of)
    timeline = Timeline.fit(charts, space.rules, settings.time_bin, settings.carry_forward)
    ids = past.identity[["id"]]
    return Model(
        space, network, neighbours, ids, positions, values, status, risk_models, timeline, forecast
    )


def _shuffled(study: Study, rows: np.ndarray) -> np.ndarray:
    return rows[person_lottery(study.cohort.take(rows), study.seed, "past").argsort(kind="stable")]


def _labelled(points: np.ndarray, status: np.ndarray, people: np.ndarray) -> Labelled:
    rows = np.flatnonzero(~np.isnan(status))[:MAX_ROWS]
    return Labelled(points[rows], status[rows], people[rows])
