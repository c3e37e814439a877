"""The finished analyses of a results folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from safetensors import SafetensorError

from cohortatlas import storage
from cohortatlas.cohort.study import Study
from cohortatlas.describe.glossary import Glossary
from cohortatlas.errors import InputError
from cohortatlas.io.write import read_csv
from cohortatlas.models import Manifest, load_model, read_manifest, read_patients
from cohortatlas.pipeline.labelling import read_glossary

T = TypeVar("T")
_NAMES = ("outcome", "term", "reference", "sex", "age_band", "diseases", "unit")


@dataclass(frozen=True)
class PublishedAnalysis:
    """What a results folder holds of one analysis."""

    results: Path
    name: str
    manifest: Manifest

    @property
    def private(self) -> Path:
        return self.results / "private" / self.name

    @cached_property
    def glossary(self) -> Glossary:
        """The config's labels and cluster names. A model of format 1 has none."""
        return read_glossary(self.private / "model")

    def model(self) -> Any:
        """Load the analysis's model."""
        return load_model(self.private / "model")

    def work(self, kind: type[T], name: str) -> T:
        """Load what one of the method's steps saved."""
        try:
            return storage.load(kind, self.private / "work" / name)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise self.outdated() from error

    def patients(self, study: Study) -> pd.DataFrame:
        """Read the study's rows of patients.parquet."""
        try:
            return read_patients(self.private / "patients.parquet", study)
        except (OSError, ValueError, KeyError) as error:
            raise self.outdated() from error

    def outdated(self) -> InputError:
        """Return the error for a work folder that does not belong to the model."""
        return InputError(
            f"private/{self.name}/work is missing, unreadable or from another run or release than "
            "the model. Let `cohortatlas run` finish, or copy the whole results folder, and then "
            "start the server again."
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of summary.json, if there is one."""
        file = self.private / "summary.json"
        return json.loads(file.read_bytes()) if file.exists() else {}

    def table(self, name: str) -> list[dict[str, Any]]:
        """Read the rows of one of the private report's tables; none if this run has no such table."""
        file = self.private / "tables" / f"{name}.csv"
        return read_csv(file, text=_NAMES).to_dict("records") if file.exists() else []


def find_analyses(results: Path) -> dict[str, PublishedAnalysis]:
    """Return the published analyses of a results folder, by name."""
    results = results.absolute()
    # An analysis that left the config keeps its model, but not its patients' answers.
    models = sorted(path.with_name("model") for path in results.glob("private/*/patients.parquet"))
    if not models:
        raise InputError(
            f"{results} has no model that you can read. Run `cohortatlas run` first, or name the "
            "folder that holds `private` and `report`."
        )
    return {
        m.parent.name: PublishedAnalysis(results, m.parent.name, read_manifest(m)) for m in models
    }
