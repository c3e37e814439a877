"""Fitting one method in this process, from a cohort's files or data frames to its result."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import Study, select_study
from cohortatlas.cohort.subsets import find_subsets, take_subset
from cohortatlas.cohort.uses import Uses
from cohortatlas.config.parse import Config, parse_config
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.overview import Overview
from cohortatlas.errors import InputError
from cohortatlas.io.checksums import checksums_of
from cohortatlas.io.frames import scratch_folder, with_frames_as_files
from cohortatlas.io.read import read_with_notes
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import FINDINGS, MODEL, STUDY
from cohortatlas.pipeline.checks import ColumnsUsed
from cohortatlas.pipeline.describing import check_outcomes, describe_outcomes, names_outcomes
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.devices import gpus_in_use
from cohortatlas.pipeline.folders import SUBSET_MARK
from cohortatlas.pipeline.joining import joined
from cohortatlas.pipeline.labelling import categorical_columns, glossary_of
from cohortatlas.pipeline.notices import find_notices
from cohortatlas.pipeline.result import Fit, Result
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.pipeline.staging import Provenance
from cohortatlas.pipeline.tables import with_notices
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis, Grouping
from cohortatlas.simulate.files import with_simulated_tables, write_simulated


def fit(
    method: str,
    cohort: Mapping[str, Any],
    *,
    seed: int = 1,
    name: str | None = None,
    disclosure: Mapping[str, int] | str | None = None,
    figures: Mapping[str, Any] | None = None,
    progress: bool = True,
    validate_on: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> Result:
    """Fit a method to a cohort in this process, with the steps and the answers of the DAG.

    Args:
        method: Such as `stable_clusters`.
        cohort: A cohort's keys in a config. Each table has a `path`, or `data`, a data frame.
        seed: Every random choice follows from it.
        name: The analysis's name in saved folders; the method's by default.
        disclosure: As in a config. It governs only the report that `Result.save` writes.
        figures: As in a config, for the figures that `Result.save` writes.
        progress: Whether to show a progress bar.
        validate_on: Other cohorts by name, each given as `cohort` is, in which to test the model.
        **settings: The analysis's keys in a config, such as `where`, `outcomes` or `k`.

    Returns:
        The exact result, which is as private as the data.

    Raises:
        InputError: For a mistake in the settings or the data.
    """
    if not isinstance(cohort, Mapping):
        raise InputError('`cohort` must name its tables, such as {"patients": {"data": frame}}.')
    name, others = name or method, validate_on or {}
    if not (isinstance(others, Mapping) and all(isinstance(o, Mapping) for o in others.values())):
        raise InputError('`validate_on` must name cohorts, such as {"north": {"patients": ...}}.')
    settings = {key: v.tolist() if hasattr(v, "tolist") else v for key, v in settings.items()}
    with scratch_folder() as folder:
        cohorts = {name: with_frames_as_files(cohort, folder / "cohort")}
        # Each in a folder of its own, since every cohort's files have the same names.
        apart = {other: folder / f"cohort_{number}" for number, other in enumerate(others, 2)}
        for other, entry in others.items():
            apart[other].mkdir()
            cohorts[other] = with_frames_as_files(entry, apart[other] / "cohort")
        settings |= {"validate_on": list(others)}
        raw = {
            "seed": seed,
            "cohorts": cohorts,
            "analyses": {name: {"method": method, "cohort": name, **settings}},
            "disclosure": {} if disclosure is None else disclosure,
            "figures": figures or {},
        }
        config = parse_config(raw)
        everyone, provenance = _read(config, name, folder)
        elsewhere = {}
        for other in others:
            elsewhere[other], own = _read(config, other, apart[other])
            provenance.checksums.update(own.checksums)
    analysis = config.analyses[name]
    grouping = analysis if isinstance(analysis, Grouping) else Grouping()
    study = select_study(everyone, analysis, grouping, seed)
    ColumnsUsed.of(analysis).check(study.cohort)
    if isinstance(analysis, Describing) and analysis.outcomes:
        check_outcomes(study, analysis)
    notices = find_notices(study, provenance.notes, Uses.of(analysis, everyone.spec))
    subsets = find_subsets(study, analysis.subsets) if analysis.subsets else {}
    studies = {f"{name}{SUBSET_MARK}{key}": take_subset(study, c) for key, c in subsets.items()}
    fits, spec = {}, config.cohorts[name]
    sections = (studies or {name: study}).items()
    for (section, rows), subset in zip_longest(sections, subsets.values()):
        products, about = _run(section, rows, analysis, progress)
        design = Design.of(analysis, everyone.spec, subset)
        fitted = Fit(about, products, everyone.ids, glossary_of(spec, analysis), design)
        overview = Overview(rows, analysis, fitted.answers, everyone.identity, provenance.notes)
        shared = _shared_findings(fitted, analysis, elsewhere)
        required = products[MODEL].needs().required
        shared["overview"] = overview.findings(required, categorical_columns(spec))
        products[FINDINGS] = with_notices(joined(products[FINDINGS], **shared), notices)
        fits[section] = fitted
    return Result(name, fits, subsets, provenance, config.figures.dpi)


def _read(config: Config, name: str, scratch: Path) -> tuple[Cohort, Provenance]:
    spec = config.cohorts[name]
    if spec.simulate:
        write_simulated(spec.simulate, config.seed, scratch)
        spec = with_simulated_tables(spec, scratch)
    cohort, notes = read_with_notes(spec)
    provenance = Provenance(notes, checksums_of(spec, name), config.seed, config.disclosure)
    # The model records its training files, and should not point into a folder that is gone.
    recorded = cohort.spec.model_dump_json().replace(f"{scratch}/", "")
    return replace(cohort, spec=CohortSpec.model_validate_json(recorded)), provenance


def _run(
    section: str, study: Study, analysis: Analysis, progress: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Run the method's steps, and return their products with what summary.json says of the run."""
    total = sum(len(step.parts_of(analysis)) for step in declared(analysis.method).steps)
    layout = "{desc} {bar} {n}/{total} steps, {elapsed}"
    with tqdm(total=total, desc=section, bar_format=layout, disable=not progress) as bar:
        products = run_steps(
            study,
            analysis,
            on_start=lambda step: bar.set_description_str(f"{section}: {step}"),
            on_end=bar.update,
        )
        bar.set_description_str(f"{section}: done")
    about = {
        "method": analysis.method,
        "cohort": analysis.cohort,
        "simulated": study.cohort.simulated,
    }
    about["device"] = " and ".join(gpus_in_use()) or "CPU"
    return products, about


def _shared_findings(
    fitted: Fit, analysis: Analysis, elsewhere: dict[str, Cohort]
) -> dict[str, Findings]:
    """Describe outcomes and validate the model, if the analysis asks for that."""
    model, study, shared = fitted.products[MODEL], fitted.products[STUDY], {}
    if names_outcomes(analysis):
        shared["outcomes"] = describe_outcomes(study, fitted.answers, analysis)
    if analysis.is_validated():
        from cohortatlas.pipeline.validating import validate_study

        shared["validation"] = validate_study(model, fitted.development, study, elsewhere.items())
    return shared
