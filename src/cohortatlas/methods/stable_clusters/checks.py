"""Refusing, before anything is fitted, what could not be reported afterwards."""

from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.stable_clusters.settings import MapSettings

MAX_CLASSES = 100


def check_study(study: Study, settings: MapSettings) -> None:
    if min(len(study.rows("validation")), len(study.rows("test"))) < 2:
        raise InputError(
            "stable_clusters needs at least 2 validation and 2 test patients. Raise the shares "
            "under `split`."
        )
    for name in settings.outcomes:
        if not can_be_feature(study.cohort.column(name)):
            raise InputError(
                f"Column '{name}' holds dates or free text, which cannot be an outcome. Define a "
                "flag from it or, if it holds categories, declare that under its table's `types`."
            )
    if (
        settings.truth
        and not 0 < len(study.cohort.labels(settings.truth).categories) <= MAX_CLASSES
    ):
        raise InputError(
            f"`truth` must be a column of at most {MAX_CLASSES} known classes, but "
            f"'{settings.truth}' is empty or has more. List a measurement under `outcomes` instead."
        )
