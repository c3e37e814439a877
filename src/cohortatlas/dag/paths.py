"""Where the DAG writes. Patterns hold Snakemake's wildcards."""

from pathlib import Path

from cohortatlas.methods import declaration
from cohortatlas.pipeline import folders

RESULTS = Path("results")
REPORT = RESULTS / "report"
PRIVATE = RESULTS / "private"
LOGS = RESULTS / "logs"
DUE = PRIVATE / "_cache/publishing_due"


def work(name: str) -> str:
    """Return the pattern of a file or folder in a section's work folder."""
    return str(folders.work_folder(RESULTS, "{analysis}") / name)


def cohort_file(name: str) -> str:
    """Return the pattern of what is read or simulated once for a cohort."""
    # No analysis can be named _cohorts, since names start with a letter or a digit.
    return f"{PRIVATE}/_cohorts/{{cohort}}/{name}"


def log_file(step: str) -> str:
    """Return the pattern of a step's log."""
    return f"{LOGS}/{{analysis}}/{step}.log"


STUDY = work(declaration.STUDY)
UNLABELLED_STUDY = work(declaration.UNLABELLED_STUDY)
BALANCED = work(declaration.BALANCED)
MODEL = work(declaration.MODEL)
FINDINGS = work(declaration.FINDINGS)
OUTCOMES = work("outcomes")
OVERVIEW = work("overview")
VALIDATION = work("validation")
DEVELOPMENT = work(folders.DEVELOPMENT)
STUDY_IDS = work("ids.parquet")
SUBSETS = work("subsets.json")
PATIENTS = work(folders.PATIENTS)
TABLES = work(folders.TABLES)
FIGURES = work(folders.FIGURES)
PRIVATE_FIGURES = work(folders.PRIVATE_FIGURES)
FINISHED = work(folders.FINISHED)
