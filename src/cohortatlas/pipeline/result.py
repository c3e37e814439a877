"""What `fit` returns: an analysis's answers in memory, and how they are shown and saved."""

import base64
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.describe.subsets import compare_subsets
from cohortatlas.disclosure.findings import complete
from cohortatlas.errors import InputError
from cohortatlas.methods.declaration import FINDINGS, MODEL, STUDY, UNLABELLED_STUDY
from cohortatlas.models import Manifest, save_model, score_patients, with_unselected
from cohortatlas.pipeline import folders
from cohortatlas.pipeline.applying import SavedModel
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.ledger import Ledger
from cohortatlas.pipeline.publishing import publish
from cohortatlas.pipeline.staging import Provenance, is_finished, stage
from cohortatlas.pipeline.tables import read_copies, write_copies
from cohortatlas.report.files import summary_of
from cohortatlas.report.page import render
from cohortatlas.storage import save

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cohortatlas.pipeline.development import Development

SAVED = "saved from Python"
"""Stands where the DAG records a fingerprint."""


@dataclass(frozen=True)
class Fit:
    """One run of a method's steps: on an analysis, or on one of its subsets."""

    about: dict[str, Any]
    products: dict[str, Any]
    all_ids: pd.Series
    """Of the whole cohort, selected or not."""
    glossary: Glossary
    design: Design

    @cached_property
    def findings(self) -> Findings:
        return self.glossary.annotated(complete(self.products[FINDINGS]))

    @cached_property
    def answers(self) -> pd.DataFrame:
        return score_patients(self.products[MODEL], self.products[STUDY])

    @cached_property
    def development(self) -> "Development":
        from cohortatlas.pipeline.development import summarise_development

        model, study = self.products[MODEL], self.products[STUDY]
        summary = summarise_development(model, study, self.answers, self.design)
        return replace(summary, glossary=self.glossary)

    @property
    def patients(self) -> pd.DataFrame:
        return with_unselected(self.answers, self.all_ids)

    def write(self, work: Path, provenance: Provenance, dpi: int) -> None:
        """Fill a work folder with what the DAG's jobs would write to it."""
        # Imported here, so that applying a model does not pay for matplotlib.
        from cohortatlas.pipeline.figures import private_figures, report_figures, write_figures

        study, model, about = self.products[STUDY], self.products[MODEL], self.about
        for name in self.products.keys() - {MODEL, UNLABELLED_STUDY}:
            save(self.products[name], work / name)
        save_model(model, study.part("train"), work / MODEL)
        save(self.development, work / folders.DEVELOPMENT)
        self.patients.to_parquet(work / folders.PATIENTS, index=False)
        people, tables = int(study.cohort.people.max()) + 1, work / folders.TABLES
        write_copies(
            self.products[FINDINGS], about, people, provenance.policy, self.glossary, tables
        )
        drawings = {
            folders.FIGURES: report_figures(
                model.method, read_copies(tables).report, self.glossary
            ),
            folders.PRIVATE_FIGURES: private_figures(
                self.findings, study, model, self.answers, self.glossary
            ),
        }
        for name, figures in drawings.items():
            write_figures(figures, work / name, dpi, about["simulated"])


class Result:
    """An analysis's results. They are exact, and so as private as the data."""

    def __init__(
        self,
        name: str,
        fits: dict[str, Fit],
        conditions: dict[str, str],
        provenance: Provenance,
        dpi: int,
    ) -> None:
        self.name, self._fits, self._conditions = name, fits, conditions
        self._provenance, self._dpi = provenance, dpi

    @property
    def summary(self) -> dict[str, Any]:
        """The answer in words, how far to trust it, and the headline numbers, as in summary.json."""
        return summary_of(self._findings, next(iter(self._fits.values())).about)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The method's tables by name, as in the private folder."""
        return {name: rows.copy() for name, rows in self._findings.frames().items()}

    @cached_property
    def patients(self) -> pd.DataFrame:
        """A row for everyone in the cohort, in its order, as in patients.parquet."""
        return self._fit.patients

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The matplotlib figures by name, drawn from the exact tables when first asked for."""
        from cohortatlas.pipeline.figures import private_figures, report_figures
        from cohortatlas.plots.figure import canvases

        own, model = self._fit, self._fit.products[MODEL]
        shared = canvases(report_figures(model.method, own.findings, own.glossary))
        return shared | canvases(
            private_figures(own.findings, own.products[STUDY], model, own.answers, own.glossary)
        )

    @cached_property
    def model(self) -> SavedModel:
        """The model as `load` would give it, ready to `apply` to new patients."""
        own = self._fit
        model, study = own.products[MODEL], own.products[STUDY]
        return SavedModel(Manifest.of(model, study.part("train")), model, lambda: own.development)

    @cached_property
    def subsets(self) -> dict[str, "Result"]:
        """Each subset's own result, if the analysis has `subsets`."""
        return {
            subset: Result(section, {section: own}, {}, self._provenance, self._dpi)
            for subset, (section, own) in zip(self._conditions, self._fits.items(), strict=False)
        }

    def save(self, folder: Path | str) -> Path:
        """Write the `report` and `private` folders, as the DAG writes them.

        Results of other names that were saved there before stay on the same pages. An earlier
        result of this name moves to `private/_earlier`.

        Args:
            folder: Takes the place of `results`. The DAG must not have run in it.

        Returns:
            The report's page.
        """
        results = Path(folder)
        if folders.SUBSET_MARK in self.name:
            raise InputError("A subset is saved with the others: save the result that holds it.")
        if (results / "private/_cohorts").exists():
            raise InputError(f"{results} belongs to `cohortatlas run`. Save to another folder.")
        folders.close_private_folder(results)
        for section in {self.name, *self._fits}:
            shutil.rmtree(folders.work_folder(results, section), ignore_errors=True)
        for section, own in self._fits.items():
            own.write(folders.work_folder(results, section), self._provenance, self._dpi)
        stage(results, self.name, self._conditions, self._provenance, SAVED)
        ledger = Ledger(results)
        names = dict.fromkeys([*ledger.files, self.name])
        publish(ledger, [name for name in names if is_finished(results, name, SAVED)], {})
        return results / "report/index.html"

    def __repr__(self) -> str:
        return f"<Result {self.name}: {self._findings.answer}>"

    def _repr_html_(self) -> str:
        """Show the answer, the first figure and the first table in Jupyter."""
        from cohortatlas.pipeline.figures import report_figures
        from cohortatlas.plots.figure import canvases, png_of

        picture = ""
        if not self._conditions:
            figures = report_figures(self._fit.about["method"], self._findings, self._fit.glossary)
            for canvas in canvases(figures, limit=1).values():
                picture = base64.b64encode(png_of(canvas)).decode()
        return render("notebook.html", name=self.name, findings=self._findings, picture=picture)

    @property
    def _fit(self) -> Fit:
        if self._conditions:
            raise InputError(
                f"This analysis ran in subsets. Take one from `subsets`: {', '.join(self._conditions)}."
            )
        return self._fits[self.name]

    @cached_property
    def _findings(self) -> Findings:
        if not self._conditions:
            return self._fit.findings
        return compare_subsets(self._conditions, {s: r._findings for s, r in self.subsets.items()})
