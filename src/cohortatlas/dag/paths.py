"""Where the DAG's own files are, and where it writes. Patterns hold Snakemake's wildcards."""

from pathlib import Path

_BUNDLED = Path(__file__).with_name("bundled")
DAG_ROOT = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).resolve().parents[3]
"""The folder of the Snakefile: inside an installed wheel, or the top of a checkout."""

REPORT = Path("results/report")
PRIVATE = Path("results/private")
LOGS = Path("results/logs")


def public(name: str) -> str:
    return f"{REPORT}/{{analysis}}/{name}"


def private(name: str) -> str:
    return f"{PRIVATE}/{{analysis}}/{name}"


def work(name: str) -> str:
    return private(f"work/{name}")


def cohort_file(name: str) -> str:
    # No analysis can be named _cohorts, since names start with a letter or a digit.
    return f"{PRIVATE}/_cohorts/{{cohort}}/{name}"


def log_file(step: str) -> str:
    return f"{LOGS}/{{analysis}}/{step}.log"


STUDY = work("study")
STUDY_IDS = work("ids.parquet")
SUBSETS = work("subsets.json")
BALANCED = work("balanced_rows.npy")
FINDINGS = work("findings")
MODEL = private("model")
PATIENTS = private("patients.parquet")
