"""Model folders: what the report, the app and `apply` all load."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow.parquet
from pydantic import TypeAdapter
from safetensors import SafetensorError

from cohortatlas import storage
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.cohort.training_profile import FAR_OUTSIDE, TrainingProfile
from cohortatlas.errors import InputError
from cohortatlas.methods import METHODS, method_module
from cohortatlas.methods.answers import Answer, Needs

FORMAT_VERSION = 3
MANIFEST = "model.json"
PROFILE = "training.json"
_PROFILES: TypeAdapter[TrainingProfile | None] = TypeAdapter(TrainingProfile | None)


class Model(Protocol):
    """What every method's fitted model offers.

    For validation, a model of risks also has `targets()`, one of classes has `class_names`, and a
    map that is meant to keep distances has `points(cohort)`.
    """

    method: ClassVar[str]
    gives: ClassVar[tuple[Answer, ...]]

    def needs(self) -> Needs:
        """Return the columns that `predict` reads."""

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return a row for each patient, which does not depend on who else is in the cohort.

        An optional `excluded` column says why a patient gets no answer, and an optional `warning`
        column why an answer deserves doubt.
        """


@dataclass(frozen=True)
class Manifest:
    """What a model folder says of itself."""

    method: str
    cohort: CohortSpec
    """The layout of the training files, which new patients' files must share."""
    profile: TrainingProfile | None = None
    """None for a model that release 0.1 saved."""

    @classmethod
    def of(cls, model: Model, training: Cohort) -> Self:
        """Describe a model that was fitted to these rows."""
        needs = model.needs()
        age = [training.age_column] if needs.age and training.age_column else []
        columns = with_sources([*needs.required, *needs.optional, *age], training.spec)
        profile = TrainingProfile.of(known_by(training, needs.as_of), columns)
        return cls(model.method, training.spec, profile)


def save_model(model: Model, trained_on: Cohort, folder: Path | str) -> None:
    """Write a model folder, with what new patients are to be checked against."""
    storage.save(model, folder)
    Path(folder, PROFILE).write_bytes(_PROFILES.dump_json(Manifest.of(model, trained_on).profile))
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": f"cohortatlas {version('cohortatlas')}",
        "method": model.method,
        "cohort": trained_on.spec.model_dump(mode="json"),
    }
    Path(folder, MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def read_manifest(folder: Path | str) -> Manifest:
    """Read a model folder's manifest, refusing a format that is newer than this release's."""
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise InputError(
            f"{folder} is not a model folder: it has no {MANIFEST}. "
            "Models are in results/private/<analysis>/model."
        )
    with intact(folder):
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if manifest["format_version"] > FORMAT_VERSION or manifest["method"] not in METHODS:
            raise InputError(
                f"{folder} was written by {manifest['written_by']} in a newer format than this "
                "release reads. Upgrade cohortatlas."
            )
        cohort = manifest["cohort"]
        people = [cohort["patients"], *cohort["patients"]["join"]] if cohort["patients"] else []
        for table in (*people, *cohort["events"], *cohort["measurements"]):
            # Release 0.1 recorded no edition. Its models go on reading cells as they were trained.
            table.setdefault("edition", 1)
        saved = Path(folder, PROFILE)
        profile = _PROFILES.validate_json(saved.read_bytes()) if saved.exists() else None
        return Manifest(manifest["method"], CohortSpec.model_validate(cohort), profile)


def model_class(method: str) -> type[Model]:
    """Return the class of a method's models."""
    return method_module(method, "model").Model


def load_model(folder: Path | str) -> Model:
    """Load the method's own model from a model folder. This runs no code from the folder.

    Args:
        folder: Such as `results/private/<analysis>/model`.

    Returns:
        The model that the method's page describes.
    """
    kind = model_class(read_manifest(folder).method)
    with intact(folder):
        return storage.load(kind, folder)


@contextmanager
def intact(folder: Path | str) -> Iterator[None]:
    """Say in plain words why something in a model folder cannot be loaded."""
    try:
        yield
    except PermissionError as error:
        raise InputError(f"You may not read {folder}: it is private to its owner.") from error
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"The model in {folder} is damaged or incomplete. Copy the whole folder again."
        ) from error


def score_patients(model: Model, study: Study) -> pd.DataFrame:
    """Return the study's rows of patients.parquet. Those whom the model excludes are `unused`."""
    answers = model.predict(study.cohort)
    if profile := Manifest.of(model, study.part("train")).profile:
        answers = with_doubts(answers, profile.outside(known_by(study.cohort, model.needs().as_of)))
    split = np.array(PARTS, object)[study.split]
    if "excluded" in answers:
        split[answers["excluded"].notna()] = "unused"
    identity = pd.DataFrame({"id": study.cohort.ids, "split": pd.array(split, "str")})
    return pd.concat([identity, answers], axis=1)


def with_doubts(answers: pd.DataFrame, doubts: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return the answers with the reasons to doubt them, after the model's own warnings.

    A reason that names a column far outside its range replaces the model's, which names none.
    """
    warning = answers.get("warning", pd.Series(index=answers.index)).astype("str")
    for reason, applies in doubts.items():
        if applies.any():
            own = warning[applies] + "; "
            own = own.str.replace(f"{FAR_OUTSIDE}; ", "") if reason.endswith(FAR_OUTSIDE) else own
            warning[applies] = own.fillna("") + reason
    return answers.assign(warning=warning)


def with_unselected(patients: pd.DataFrame, all_ids: pd.Series) -> pd.DataFrame:
    """Return a row for everyone in the cohort, in the files' order."""
    nullable = dict.fromkeys(patients.select_dtypes("integer"), "Int64")
    nullable |= dict.fromkeys(patients.select_dtypes("bool"), "boolean")
    everyone = patients.astype(nullable).set_index("id").reindex(pd.Index(all_ids, name="id"))
    return everyone.fillna({"split": "unused"}).reset_index()


def read_patients(path: Path | str, study: Study, only: Collection[str] = ()) -> pd.DataFrame:
    """Read the study's rows of a patients.parquet in its order, with all columns or `only` some."""
    names = [n for n in pyarrow.parquet.read_schema(path).names if n in only or not only]
    patients = pd.read_parquet(path, columns=list(dict.fromkeys(["id", *names]))).set_index("id")
    is_everyone = patients.index.equals(pd.Index(study.cohort.ids))
    return (patients if is_everyone else patients.loc[study.cohort.ids]).reset_index()
