"""The Methods paragraph, from the settings that were used."""

from typing import Any

import numpy as np

from cohortatlas.methods.latent_map.fit.grid import ENCODER, layers_text
from cohortatlas.methods.latent_map.report.evaluation import Evaluation


def methods_paragraph(evaluation: Evaluation, summary: dict[str, Any]) -> str:
    """Describe the profiles, the networks, the choice, the risks and the trajectories."""
    return " ".join(
        [
            *_profiles(evaluation),
            *_choice(evaluation, summary),
            *_risks(evaluation),
            *_trajectories(evaluation),
            "Scores are for test patients, with bootstrap intervals for the map and DeLong's for the "
            "AUC; descriptive maps and tables use all parts of the split, except where the map was "
            "trained on a phenotype's labels. After Hernandez et al. (2023).",
        ]
    )


def _profiles(evaluation: Evaluation) -> list[str]:
    settings, space = evaluation.settings, evaluation.model.space
    features = ", ".join(
        f"{evaluation.marked(name)} ({rule}{', logarithm' * int(logged)})"
        for (name, rule), logged in zip(space.rules.items(), space.logged, strict=True)
    )
    until = "" if space.as_of is None else f", from measurements up to time {space.as_of:g}"
    sentences = [f"Each patient was reduced to one row of {features}{until}."]
    if fence := settings.fence:
        each = fence.items() if isinstance(fence, dict) else [("any feature", fence)]
        reach = " or ".join(f"{ranges:g} (in {evaluation.marked(name)})" for name, ranges in each)
        sentences.append(
            f"Patients more than {reach} interquartile ranges beyond the training quartiles were "
            "excluded."
        )
    sentences.append(
        "Features were scaled to the training range."
        if settings.limit is None
        else f"Features were scaled to the training range, ended {settings.limit:g} interquartile "
        "ranges beyond the quartiles, and values outside it were compressed."
    )
    return [
        *sentences,
        "A missing feature was given its conditional mean in a Gaussian of the training patients."
        if settings.impute
        else "Patients who lacked a feature were excluded.",
    ]


def _choice(evaluation: Evaluation, summary: dict[str, Any]) -> list[str]:
    settings, choice = evaluation.settings, evaluation.choice
    needed = (
        "the mean of one- and two-component PCA" if choice.is_plane else "nine tenths of the best"
    )
    sentences = [
        "Autoencoders with a two-dimensional latent layer were trained with Adam on the squared "
        f"error of up to {settings.sample:,} training patients, at {summary['n_settings']:,} "
        f"settings. Those that explained less validation variance than {needed} were ruled out."
    ]
    if summary["n_encoders"]:
        labels = f", plus a weight times a classifier's log loss for {summary['focus']} on the map"
        sentences.append(
            f"Encoders ({summary['n_encoders']} in all), each a linear map plus one hidden layer, "
            "were trained from PCA on the rank correlation and squared error of pairwise distances"
            f"{labels * bool((choice.grid['label_weight'] > 0).any())}."
        )
    floor = (
        ", among those with a Spearman correlation of pairwise distances of at least "
        f"{summary['min_spearman']},"
    )
    aim = {
        "spearman": "the highest Spearman correlation of pairwise distances",
        "gmm_ratio": f"the lowest GMM ratio for {summary['focus']}{floor}",
        "auc": f"the highest neighbours' AUC for {summary['focus']}{floor}",
    }[choice.decided_by]
    if summary["map"] == ENCODER:
        chosen = f"the encoder with a weight of {summary['label_weight']:g} on the labels"
    else:
        chosen = (
            f"{layers_text(summary['layers'])}, {summary['activation']}, learning rate "
            f"{summary['learning_rate']:g}, batch size {summary['batch_size']}, "
            f"{summary['epochs']} epochs"
        )
    fixed = ", ".join(f"{name} {value}" for name, value in settings.choose.fixed().items())
    given = f", given {fixed}" * bool(fixed)
    return [*sentences, f"The map with {aim} on validation patients was chosen{given}: {chosen}."]


def _risks(evaluation: Evaluation) -> list[str]:
    model = evaluation.model
    chosen = "; ".join(
        f"{evaluation.marked(name)}, {risk.name}" for name, risk in model.risk_models.items()
    )
    sentence = (
        "Each risk came from ridge logistic regression, unless linear splines, pairwise "
        f"interactions or the share of cases among the {model.neighbours} nearest training patients "
        "had a validation log loss lower by one standard error, or there were too few cases to fit "
        f"it: {chosen}."
    )
    return [sentence] * bool(chosen)


def _trajectories(evaluation: Evaluation) -> list[str]:
    timeline, features = evaluation.model.timeline, evaluation.model.space.features
    if timeline is None or evaluation.private["trajectories"].empty:
        return []
    limits = ", ".join(
        f"{limit:.3g} ({evaluation.marked(name)})"
        for name, limit in zip(features, timeline.carried_for, strict=True)
        if np.isfinite(limit)
    )
    carried = f", and values were carried forward for at most {limits}" * bool(limits)
    return [f"Trajectories used bins of {timeline.bin_width:.3g} units of time{carried}."]
