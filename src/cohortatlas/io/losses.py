"""Stopping when more than a few of a table's rows or codes cannot be used."""

from collections.abc import Sequence

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.notes import EMPTY, Tally

TOLERATED = 0.05
NO_MATCH = "id matches no patient"
ZEROS = "id differs from a patient's only in its leading zeros"
MALFORMED = "not a well-formed code"
UNMAPPED = "not mapped to a concept"
LEFT_OUT = "patient left out"
UNSELECTED = "left out by `where`"
UNDECIDED = "a blank leaves open whether it meets the `where`"
NO_CODE = "no code"
STRANDED = "record has only REDCap's repeating rows"
UNCONFIRMED = "marked as excluded, suspected or past, and no diagnosis"
NOT_ICD = "source code is not known to be ICD"
REMEDIES = {
    "no id": "Fill in the ids, or leave such rows out with the table's `where`.",
    ZEROS: "Export the ids of both files again, as text.",
    NO_MATCH: "Check that `id` names the same identifier in both files. If this file also covers "
    "other people, set `other_patients: true`.",
    "no date": "Fill in the blank dates and placeholders such as 1900-01-01, or leave such rows "
    "out with the table's `where`.",
    "no index date": "Fill in the dates, or leave such rows out with the table's `where`.",
    "no name": "Say what each row measures, or leave such rows out with the table's `where`.",
    "no code system": "Give each row its system.",
    UNDECIDED: "To keep such rows, add `or missing(COLUMN)` to the condition; to leave them out, "
    "`and not missing(COLUMN)`.",
    STRANDED: "Export every instrument, so that each record has a row of its own.",
    NOT_ICD: "Flags and outcomes can list concept ids under `condition` in place of ICD codes. A code "
    "such as K74 is angina in ICPC and cirrhosis in ICD-10: if yours are ICD-10, give the cohort "
    "`icpc: false`.",
    UNMAPPED: "Concept 0 says nothing of what was recorded.",
    MALFORMED: "Check `code` and `system`. If the column mixes ICD versions, name a column of "
    "versions as `system_column`, or list the file once for each version, with a `where` on its "
    "dates. Placeholders go under the cohort's `not_codes`.",
}
# In a small table one bad row is already several per cent.
_FEW_ROWS, _MUCH = 10, 0.4


def check_losses(
    tally: Tally, spec: TableSpec, cohort: CohortSpec, is_new: bool, cells: Sequence[str] = ()
) -> None:
    """Note which of a tally's fates are losses, and refuse more of them than the config accepts.

    `cells` are examples of those that are not codes.
    """
    fates = {fate: count for fate, count in tally.fates.items() if count}
    for fate in (EMPTY, UNSELECTED, NO_CODE, LEFT_OUT, *[NO_MATCH] * _has_others(spec)):
        fates.pop(fate, None)
    total = sum(fates.values())
    lost = {fate: count for fate, count in fates.items() if fate in REMEDIES}
    tally.lost = [f for f in fates if f in lost or f.startswith(("placeholder", UNCONFIRMED))]
    accepted = next(s for s in (spec.accept_loss, cohort.accept_loss, TOLERATED) if s is not None)
    if spec.edition == 1:
        lost, accepted = {f: n for f, n in lost.items() if f == MALFORMED}, 0.5
    n_lost = sum(lost.values())
    is_much = n_lost > max(total / 2, 1) if is_new else n_lost >= _MUCH * total
    if n_lost <= accepted * total or not (n_lost >= _FEW_ROWS or is_much):
        return
    cause = max(lost, key=lost.__getitem__)
    is_most = cause == MALFORMED and lost[cause] > total / 2
    problem = "most values are not codes of their system" if is_most else cause
    shown = f", such as {', '.join(map(repr, cells[:3]))}" if cause == MALFORMED and cells else ""
    share = -(-100 * n_lost // total) / 100
    remedy = f"{REMEDIES[cause]} To go on without them, give the table or cohort "
    remedy += f"`accept_loss: {share:g}`."
    if is_new:
        remedy = "Give the files in the training config's order, with the same kind of codes."
    raise InputError(
        f"{spec.path}: {n_lost:,} of {total:,} entries ({n_lost / total:.0%}) cannot be used. The "
        f"main cause: {problem}{shown}. {remedy}",
        public=f"Too much of {spec.path.name} cannot be used. The main cause: {problem}.",
    )


def _has_others(spec: TableSpec) -> bool:
    return bool(dict(spec).get("other_patients"))
