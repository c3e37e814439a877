"""Train autoencoders, choose the clusters, map them, and describe them."""

from cohortatlas.methods.code_clusters.settings import (
    ChoiceSettings,
    MapSettings,
    MethodSettings,
    NetworkSettings,
)
from cohortatlas.methods.declaration import BALANCED, FINDINGS, MODEL, STUDY, Method, Step

METHOD = Method(
    (
        Step(
            "train_code_networks",
            f"{__package__}.fit.training:train_representations",
            needs=(STUDY, BALANCED),
            gives=("representations",),
            settings=NetworkSettings,
        ),
        Step(
            "choose_code_clusters",
            f"{__package__}.fit.choice:choose",
            needs=(STUDY, "representations"),
            gives=("choice",),
            settings=ChoiceSettings,
        ),
        Step(
            "lay_out_codes",
            f"{__package__}.fit.layout:lay_out",
            needs=(STUDY, "representations", "choice"),
            gives=("maps", MODEL),
            settings=MapSettings,
        ),
        Step(
            "evaluate_code_clusters",
            f"{__package__}.report.findings:findings",
            needs=(STUDY, "representations", "maps", "choice", MODEL),
            gives=(FINDINGS,),
            settings=MethodSettings,
        ),
    )
)
