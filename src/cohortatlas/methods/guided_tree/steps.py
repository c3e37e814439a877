"""Screen the features, grow the tree as the decisions file says, and test it."""

from cohortatlas.methods.declaration import BALANCED, FINDINGS, MODEL, STUDY, Method, Step
from cohortatlas.methods.guided_tree.settings import GuideSettings, MethodSettings, ScreenSettings

METHOD = Method(
    (
        Step(
            "screen_features",
            f"{__package__}.fit.screening:screen",
            needs=(STUDY, BALANCED),
            gives=("training",),
            settings=ScreenSettings,
        ),
        Step(
            "grow_tree",
            f"{__package__}.fit.growing:grow_tree",
            needs=("training",),
            gives=(MODEL, "decisions"),
            settings=GuideSettings,
            reads_files=True,
        ),
        Step(
            "evaluate_guided_tree",
            f"{__package__}.report.findings:findings",
            needs=(STUDY, "training", MODEL),
            gives=(FINDINGS,),
            settings=MethodSettings,
        ),
    ),
    exports={"decisions": "decisions.yaml"},
)
