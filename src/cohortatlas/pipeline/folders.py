"""The names of what a section's work folder holds, beside the products of its method's steps.

A section is an analysis or one of its subsets. Steps write only inside its work folder; finished
results are copied out of it when they are published.
"""

from pathlib import Path

SUBSET_MARK = "."
"""Joins an analysis's name to a subset's, as in `complaints.cc_fall`."""
PATIENTS = "patients.parquet"
LABELS = "labels.json"
DEVELOPMENT = "development"
"""It is published inside the model folder."""
TABLES = "tables"
FIGURES = "figures"
PRIVATE_FIGURES = "private_figures"
FINISHED = "finished"
AUDIENCES = ("report", "private")


def work_folder(results: Path, section: str) -> Path:
    """Return the folder in which a section's steps hand things to one another."""
    return results / "private" / section / "work"


def close_private_folder(results: Path) -> None:
    """Keep other users and git out of the private folder, before anything is written to it."""
    (results / "private").mkdir(parents=True, exist_ok=True)
    (results / "private").chmod(0o700)
    keep_out_of_git(results / "private")


def close_private_files(results: Path) -> None:
    """Make each private file its owner's only, so that it stays so if it is copied elsewhere."""
    for path in (results / "private").rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o700)


def keep_out_of_git(folder: Path) -> None:
    """Make git ignore the folder, in whichever repository it lies."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (rules := folder / ".gitignore").exists():
        rules.write_text("*\n")
