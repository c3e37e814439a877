"""Reduce profiles, train the grid and the encoders, choose a map, and describe it."""

from cohortatlas.methods.declaration import FINDINGS, MODEL, STUDY, UNLABELLED_STUDY, Method, Step
from cohortatlas.methods.latent_map.settings import (
    BaselineSettings,
    ChoiceSettings,
    EncoderSettings,
    GridSettings,
    MethodSettings,
    ModelSettings,
    PhenotypeSettings,
    Settings,
    slice_names,
)

METHOD = Method(
    (
        Step(
            "reduce_profiles",
            f"{__package__}.fit.profiles:reduce_profiles",
            needs=(UNLABELLED_STUDY,),
            gives=("profiles",),
            settings=Settings.profile_step,
        ),
        Step(
            "train_latent_slice",
            f"{__package__}.fit.slices:train_on_profiles",
            needs=("profiles",),
            gives=("trained",),
            settings=GridSettings,
            parts=slice_names,
        ),
        Step(
            "lay_out_baselines",
            f"{__package__}.fit.baselines:lay_out_baselines",
            needs=("profiles",),
            gives=("baselines",),
            settings=BaselineSettings,
            late_imports=("cohortatlas.mapping.tsne_layout", "cohortatlas.mapping.umap_layout"),
        ),
        Step(
            "score_latent_slice",
            f"{__package__}.fit.scoring:score_slice",
            needs=(STUDY, "profiles", "trained"),
            gives=("scores",),
            settings=PhenotypeSettings,
            parts=slice_names,
        ),
        Step(
            "train_latent_encoders",
            f"{__package__}.fit.encoders:train_encoders",
            needs=(STUDY, "profiles"),
            gives=("encoders",),
            settings=EncoderSettings,
        ),
        Step(
            "choose_latent_map",
            f"{__package__}.fit.choice:choose_map",
            needs=(STUDY, "profiles", "baselines", "trained", "scores", "encoders"),
            gives=("choice",),
            settings=ChoiceSettings,
        ),
        Step(
            "build_latent_model",
            f"{__package__}.fit.building:build_model",
            needs=(STUDY, "profiles", "choice"),
            gives=(MODEL,),
            settings=ModelSettings,
        ),
        Step(
            "evaluate_latent_map",
            f"{__package__}.report.findings:findings",
            needs=(STUDY, "profiles", MODEL, "choice", "baselines"),
            gives=(FINDINGS,),
            settings=MethodSettings,
        ),
    )
)
