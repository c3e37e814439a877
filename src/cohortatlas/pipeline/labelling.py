"""An analysis's labels and cluster names, from the config to the job that shows them."""

from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.describe.glossary import Glossary
from cohortatlas.pipeline.folders import DEVELOPMENT, LABELS
from cohortatlas.settings.shared import Analysis


def glossary_of(cohort: CohortSpec, analysis: Analysis) -> Glossary:
    """Gather the cohort's `labels` and the analysis's `names`."""
    settings = dict(analysis)
    names = {str(number): name for number, name in settings.get("names", {}).items()}
    sex = cohort.patients.sex if cohort.patients else None
    return Glossary(cohort.labels, names, sex, settings.get("group"))


def read_glossary(model: Path | str) -> Glossary:
    """Read the labels and names in a model folder. One of format 1 has none."""
    file = Path(model, DEVELOPMENT, LABELS)
    return Glossary.from_json(file.read_text("utf-8")) if file.is_file() else Glossary()


def categorical_columns(cohort: CohortSpec) -> list[str]:
    """Return the columns whose values have labels, and so are categories even if they are numbers."""
    return [column for column, entry in cohort.labels.items() if entry.values]
