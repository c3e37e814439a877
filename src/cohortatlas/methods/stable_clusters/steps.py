"""Lay out each fold, fit mixtures and latent classes, choose among them, and describe that."""

from cohortatlas.methods.declaration import FINDINGS, MODEL, STUDY, Method, Step
from cohortatlas.methods.stable_clusters.settings import (
    ChoiceSettings,
    MapSettings,
    MethodSettings,
    MixtureSettings,
    fold_numbers,
)

METHOD = Method(
    (
        Step(
            "lay_out_fold",
            f"{__package__}.fit.folds:lay_out_fold",
            needs=(STUDY,),
            gives=("folds",),
            settings=MapSettings,
            parts=fold_numbers,
            late_imports=("cohortatlas.mapping.umap_layout",),
        ),
        Step(
            "fit_mixtures",
            f"{__package__}.fit.candidates:fit_mixtures",
            needs=("folds",),
            gives=("candidates",),
            settings=MixtureSettings,
            parts=fold_numbers,
        ),
        Step(
            "fit_latent_classes",
            f"{__package__}.fit.classes:fit_latent_classes",
            needs=(STUDY, "folds"),
            gives=("classes",),
            settings=MixtureSettings,
            parts=fold_numbers,
        ),
        Step(
            "choose_stable_clusters",
            f"{__package__}.fit.choice:choose",
            needs=(STUDY, "folds", "candidates", "classes"),
            gives=("choice", MODEL),
            settings=ChoiceSettings,
        ),
        Step(
            "evaluate_stable_clusters",
            f"{__package__}.report.findings:findings",
            needs=(STUDY, "folds", "candidates", "classes", "choice", MODEL),
            gives=(FINDINGS,),
            settings=MethodSettings,
        ),
    )
)
