"""Gathering a finished analysis's results into one folder, ready to be published."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from cohortatlas.describe.findings import Caption
from cohortatlas.describe.subsets import compare_subsets
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.io.notes import Notes
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import MODEL
from cohortatlas.pipeline.folders import (
    DEVELOPMENT,
    FIGURES,
    FINISHED,
    LABELS,
    PATIENTS,
    PRIVATE_FIGURES,
    SUBSET_MARK,
    TABLES,
    work_folder,
)
from cohortatlas.pipeline.tables import Copies, read_copies, write_copy
from cohortatlas.report import manuscript
from cohortatlas.report.data_page import data_findings
from cohortatlas.report.page import Section, private_pictures, public_pictures, versions
from cohortatlas.storage import load, save

FILES = "files"
"""Inside a finished folder, the results as they will lie in the results folder."""
FINGERPRINT = "fingerprint"
_PRIVATE = (
    "This copy is private: its text and tables are exact, and its last figures show individual "
    "patients. The figures that the report shares show its rounded numbers."
)


@dataclass(frozen=True)
class Provenance:
    """What an analysis was made from."""

    notes: Notes
    checksums: dict[str, str]
    seed: int
    policy: Policy


@dataclass(frozen=True)
class Finished:
    """What the pages show of an analysis. The keys are `report` and `private`."""

    sections: dict[str, list[Section]]
    data: dict[str, Section]
    checksums: dict[str, str]
    seed: int
    policy: Policy


def stage(
    results: Path, name: str, subsets: dict[str, str], provenance: Provenance, fingerprint: str
) -> None:
    """Copy an analysis's results from its sections' work folders into its finished folder.

    `subsets` has each subset's condition, and is empty unless the analysis fans out.
    """
    folder, policy = work_folder(results, name) / FINISHED, provenance.policy
    sections: dict[str, list[Section]] = {"report": [], "private": []}
    for section in [f"{name}{SUBSET_MARK}{subset}" for subset in subsets] or [name]:
        work = work_folder(results, section)
        copies = read_copies(work / TABLES)
        shared, own = (load(list[Caption], work / kind) for kind in (FIGURES, PRIVATE_FIGURES))
        link, report = f"{section}/{manuscript.FILE}", folder / FILES / "report" / section
        # A subset is named after a value in the data, and so are its folder and its heading.
        if subsets and policy.too_few(copies.people):
            shared = []
        else:
            _copy_shown(work, "report", FIGURES, report)
            pictures = public_pictures(section, shared)
            sections["report"].append(Section(section, copies.about, copies.report, pictures, link))
            figures = _pictures(work / FIGURES, shared)
            write_manuscript(
                sections["report"][-1], figures, policy.in_words(), provenance.seed, report
            )
        private = folder / FILES / "private" / section
        _copy_shown(work, "private", PRIVATE_FIGURES, private)
        _copy_products(work, copies, private)
        pictures = private_pictures(section, shared, own)
        sections["private"].append(Section(section, copies.about, copies.private, pictures, link))
        figures = _pictures(work / FIGURES, shared) + _pictures(work / PRIVATE_FIGURES, own)
        write_manuscript(sections["private"][-1], figures, _PRIVATE, provenance.seed, private)

    about, notes = copies.about, provenance.notes
    for audience, listed in sections.items() if subsets else ():
        by_subset = {s.name.partition(SUBSET_MARK)[2]: s.findings for s in listed}
        listed.insert(0, Section(name, about, compare_subsets(subsets, by_subset), []))
        write_copy(listed[0].findings, about, folder / FILES / audience / name)
    data = {
        "report": disclose(data_findings(notes, private=False), policy),
        "private": complete(data_findings(notes, private=True)),
    }
    pages = {audience: Section(about["cohort"], about, own, []) for audience, own in data.items()}
    save(Finished(sections, pages, provenance.checksums, provenance.seed, policy), folder)
    # Written last, so that a half-written folder never passes for a finished one.
    (folder / FINGERPRINT).write_text(fingerprint)


def is_finished(results: Path, name: str, fingerprint: str) -> bool:
    """Return whether the analysis was staged from the settings, data and code of this fingerprint."""
    path = work_folder(results, name) / FINISHED / FINGERPRINT
    return path.is_file() and path.read_text() == fingerprint


def _pictures(folder: Path, captions: list[Caption]) -> list[tuple[Path, Caption]]:
    return [(folder / FILES / f"{caption.name}.png", caption) for caption in captions]


def write_manuscript(
    section: Section,
    figures: list[tuple[Path, Caption]],
    disclosure: str,
    seed: int,
    folder: Path,
) -> None:
    """Write a section's Word file, whose Methods end with its disclosure rules and its software."""
    software = ", ".join(f"{library} {release}" for library, release in versions().items())
    notes = [disclosure, f"The analysis used {software}, with seed {seed}."]
    notes += ["The data are simulated."] * section.about["simulated"]
    path = folder / manuscript.FILE
    manuscript.write_manuscript(section.name, section.findings, figures, notes, path)


def _copy_shown(work: Path, audience: str, figures: str, destination: Path) -> None:
    shutil.copytree(work / TABLES / audience, destination)
    shutil.copytree(work / figures / FILES, destination / "figures")


def _copy_products(work: Path, copies: Copies, destination: Path) -> None:
    hidden = shutil.ignore_patterns(".*")
    shutil.copytree(work / MODEL, destination / MODEL, ignore=hidden)
    shutil.copytree(work / DEVELOPMENT, destination / MODEL / DEVELOPMENT, ignore=hidden)
    labels = copies.glossary.to_json()
    (destination / MODEL / DEVELOPMENT / LABELS).write_text(labels, "utf-8")
    shutil.copy(work / PATIENTS, destination)
    for product, file in declared(copies.about["method"]).exports.items():
        (destination / file).write_text(load(str, work / product), encoding="utf-8")
