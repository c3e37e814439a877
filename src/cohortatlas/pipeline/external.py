"""Validating a saved model on files that it has never seen, from its folder alone."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.targets import timed_target
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy, PolicyOrNone
from cohortatlas.errors import InputError
from cohortatlas.io.checksums import fingerprint_of
from cohortatlas.io.notes import Notes
from cohortatlas.models import with_doubts
from cohortatlas.pipeline.applying import (
    ACCEPT,
    SavedModel,
    Table,
    count_reasons,
    load,
    without_config,
)
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.folders import close_private_files, close_private_folder
from cohortatlas.pipeline.ledger import Ledger
from cohortatlas.pipeline.tables import write_copy
from cohortatlas.report.files import summary_of
from cohortatlas.report.page import Section, Site, private_pictures, public_pictures, write_pages
from cohortatlas.settings.expressions import Condition, names_in
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Name, Names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SECTION = "validation"
OWNER = "_validation"
"""Of its files in a folder's ledger. No analysis has this name."""
DPI = 300
_PRIVATE = "This copy is private: its text and tables are exact. Its figures are the report's."


class _Options(Describing):
    name: Name
    group: str | None
    where: Condition | None
    follow_up_end: Names
    disclosure: PolicyOrNone


@dataclass(frozen=True)
class ValidationResult:
    """A validation's results. They are exact, and so as private as the data."""

    _findings: Findings
    _about: dict[str, Any]
    _policy: Policy
    _seed: int
    _glossary: Glossary
    reasons: Counter[tuple[str, str]]
    """The number of rows with each reason, under `excluded` or `warning`, as `apply` gives them."""

    @property
    def summary(self) -> dict[str, Any]:
        """The answer in words, how far to trust it, and the headline numbers, as in summary.json."""
        return summary_of(self._exact, self._about)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by name, as in the private folder."""
        return {name: rows.copy() for name, rows in self._exact.frames().items()}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The matplotlib figures by name, drawn from the exact tables when first asked for."""
        from cohortatlas.pipeline.figures import validation_figures
        from cohortatlas.plots.figure import canvases

        return canvases(validation_figures(self._exact, self._glossary))

    def save(self, folder: Path | str) -> Path:
        """Write a `report` folder that passed disclosure control, and an exact `private` one.

        Args:
            folder: A new one, or an earlier validation's, which moves to `private/_earlier`.

        Returns:
            The report's page.
        """
        check_destination(results := Path(folder))
        close_private_folder(results)
        ledger = Ledger(results)
        with tempfile.TemporaryDirectory(dir=results / "private", prefix=".new") as staged:
            self._write(Path(staged))
            ledger.replace(OWNER, Path(staged))
        close_private_files(results)
        return results / "report/index.html"

    def __repr__(self) -> str:
        return f"<Validation: {self._exact.answer}>"

    @cached_property
    def _exact(self) -> Findings:
        return self._glossary.annotated(complete(self._findings))

    def _write(self, folder: Path) -> None:
        from cohortatlas.pipeline.figures import validation_figures
        from cohortatlas.pipeline.staging import write_manuscript
        from cohortatlas.plots.figure import save_figures
        from cohortatlas.report import manuscript

        shown, about = self._glossary.annotated(disclose(self._findings, self._policy)), self._about
        link = f"{SECTION}/{manuscript.FILE}"
        figures = folder / "report" / SECTION / "figures"
        captions = save_figures(
            validation_figures(shown, self._glossary),
            figures,
            dpi=DPI,
            simulated=about["simulated"],
        )
        for audience, findings, pictures in (
            ("report", shown, public_pictures(SECTION, captions)),
            ("private", self._exact, private_pictures(SECTION, captions, [])),
        ):
            write_copy(findings, about, folder / audience / SECTION)
            section = Section(
                SECTION, about | {"device": "other patients"}, findings, pictures, link
            )
            disclosure = self._policy.in_words() if audience == "report" else _PRIVATE
            shown_figures = [(figures / f"{caption.name}.png", caption) for caption in captions]
            write_manuscript(
                section, shown_figures, disclosure, self._seed, folder / audience / SECTION
            )
            site = Site(
                private=audience == "private",
                sections=[section],
                cohorts=[],
                failures={},
                disclosure=[self._policy.in_words()],
                config="",
                seeds=[self._seed],
                checksums={},
            )
            write_pages(site, folder / audience)


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier validation."""
    is_used = folder.is_file() or (folder.is_dir() and any(folder.iterdir()))
    if is_used and Ledger(folder).files.keys() != {OWNER}:
        raise InputError(
            f"{folder} already holds other files. Give a new folder for the validation."
        )


@without_config()
def validate(
    model: SavedModel | Path | str,
    patients: Table | None = None,
    events: Table | Sequence[Table] = (),
    measurements: Table | Sequence[Table] = (),
    index_date: str | None = None,
    *,
    join: Table | Sequence[Table] = (),
    accept_differences: bool = False,
    follow_up_end: str | Sequence[str] = (),
    name: str = "new",
    where: str | None = None,
    outcomes: Sequence[str] | Mapping[str, Any] = (),
    adjust: Sequence[str] = (),
    group: str | None = None,
    refit: bool = True,
    disclosure: Mapping[str, int] | str | None = None,
) -> ValidationResult:
    """Validate a model on other patients, whose tables are laid out like the training tables.

    Args:
        model: A model folder, or what `load` or `Result.model` gives.
        patients: One row for each patient, with the outcomes. A file or a data frame.
        events: The tables of coded events, in the config's order.
        measurements: The tables of measurements, in the config's order.
        index_date: A date or a column, in place of the training cohort's `index_date`.
        join: The tables that were joined to the patients, unless `patients` has their columns.
        accept_differences: Go on, with a warning, although the files look like the wrong ones.
        follow_up_end: Dates or columns, in place of the fixed dates in its `follow_up_end`.
        name: What the report calls these patients' cohort.
        where: Selects the rows, in place of the analysis's `where`.
        outcomes: What clusters or leaves are compared by, in place of the analysis's `outcomes`.
        adjust: What the effects on those `outcomes` are adjusted for.
        group: The column of a tree's true classes, in place of the analysis's `group`.
        refit: Whether to fit clusters afresh, which takes about as long as training did.
        disclosure: As in a config. It governs only the report that `save` writes.

    Returns:
        The exact result, which is as private as the data.

    Raises:
        InputError: For a mistake in the arguments or the data.
    """
    # Imported here, so that applying a model does not pay for them.
    from cohortatlas.pipeline.development import Development, questions_of, risk_targets
    from cohortatlas.pipeline.notices import unused_entries
    from cohortatlas.pipeline.validating import Validation

    options = _checked(
        _Options,
        name=name,
        where=where,
        outcomes=outcomes,
        adjust=adjust,
        group=group,
        follow_up_end=follow_up_end,
        disclosure={} if disclosure is None else disclosure,
    )
    if name == "development":
        raise InputError("name: 'development' stands for the training patients. Choose another.")
    saved = model if isinstance(model, SavedModel) else load(model)
    fitted, spec, before = saved.fitted, saved.manifest.cohort, saved.development()
    design = before.design if before else Design()
    update: dict[str, Any] = {"where": where or design.where, "group": group or design.group}
    update |= {"outcomes": options.outcomes, "adjust": options.adjust} if options.outcomes else {}
    design = design.model_copy(update=update | ({} if refit else {"fitting": None}))
    if "class" in fitted.gives and not design.group:
        raise InputError(
            "This model folder does not say which column holds the true classes. Name it with "
            "--group (`group` in Python)."
        )
    if options.outcomes and not {"cluster", "class"} & {*fitted.gives}:
        raise InputError("Only clusters and leaves take `outcomes`. Risks are scored by their own.")

    targets = risk_targets(fitted, spec, design)
    targets += [timed_target(*pair, spec) for pair in design.outcomes.items()]
    also = [column for target in targets for column in target.columns()]
    also += [column for own in (design.where, design.subset) if own for column in names_in(own)]
    death = spec.death if any(target.time for target in targets) else None
    also += [*design.adjust, *filter(None, [design.group, death])]
    also += list(before.questions.coding.levels) if before else []
    noted: list[Notes] = []
    parts = saved.read(
        patients,
        events,
        measurements,
        index_date,
        also,
        options.follow_up_end,
        join=join,
        accept_differences=accept_differences,
        noted=noted,
    )
    with closing(parts):
        cohort = next(parts)
    if where and not (evaluate(where, cohort) == 1).any():
        raise InputError(f"No row meets `{where}`.")
    if before:
        development = before.asking(design, cohort)
    else:
        everyone = np.ones(len(cohort), bool)
        questions = questions_of(fitted, cohort, fitted.predict(cohort), design, everyone)
        development = Development(design, questions, {}, seed=1)
    validation = Validation(fitted, development, None if accept_differences else ACCEPT)
    if isinstance(patients, Path | str) and fingerprint_of(Path(patients)) == spec.fingerprint:
        validation.notes.append(
            "The model was developed on this same file. Unless `where` leaves out the development "
            "patients, these scores flatter it and validate nothing."
        )
    validation.notes.extend(unused_entries(noted[0].tallies))
    if before is None:
        validation.notes.append(
            "This model folder holds nothing of its development patients, so these are not compared "
            "with them, nor are clusters fitted afresh. Fit the model again to have that."
        )
    validation.add(name, validation.selected(name, cohort))
    if not validation.cohorts:
        raise InputError(validation.notes[-1])
    about = {"method": fitted.method, "cohort": name, "simulated": bool(spec.simulate)}
    scored = validation.cohorts[0].portrait
    reasons = count_reasons(with_doubts(scored.answers, scored.cohort.doubts))
    return ValidationResult(
        validation.findings(),
        about,
        options.disclosure,
        development.seed,
        development.glossary,
        reasons,
    )


def _checked(kind: type[BaseModel], **arguments: Any) -> Any:
    try:
        return kind(**arguments)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, own['loc']))}: {own['msg'].removeprefix('Value error, ')}.".lstrip(
                ": "
            )
            for own in error.errors()
        )
        raise InputError(" ".join(problems)) from None
