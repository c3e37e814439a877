"""Names and values in a cohort's config that match nothing in its files."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from cohortatlas.cohort.code_systems import DIAGNOSES, bounds, is_hierarchical, with_both_editions
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import listed_in
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.terms.official import official
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.files.formats import absent
from cohortatlas.io.files.table import Table, recoded, spellings
from cohortatlas.io.tables.code_cells import OMOP_SYSTEMS


def check_never_features(spec: CohortSpec, cohort: Cohort, headers: Sequence[str]) -> None:
    """Raise an error for a name under `never_features` that no table or flag has."""
    names = [name for table in spec.tables() for name in table.never_features]
    for mistake in absent(names, [*cohort.columns(), *headers], "The cohort"):
        raise InputError(
            f"`never_features`: {mistake}", public="A name under `never_features` is no column."
        )


def unmatched_words(table: Table) -> Iterator[str]:
    """Yield a sentence for each column's word under `missing` or `recode` that no cell holds.

    One that is nearly the spelling of a cell is refused.
    """
    for setting in ("missing", "recode"):
        for pattern, words in getattr(table.spec, setting).items():
            columns = [table.raw(name) for name in matching([pattern], table.names)]
            columns = [cells.as_text() for cells in columns if cells.is_text or pattern != "*"]
            if not columns or not words or table.spec.view:
                continue
            held = {
                w for cells in columns if len(cells.values) < 500 for w in cells.values.to_pylist()
            }
            others = [
                w for w in held if w and key(w) not in map(key, words) and not w[-1].isdigit()
            ]
            for word in words:
                blanks = dict.fromkeys([word, *spellings(word)])
                if any((recoded(c, blanks).given != c.given).any() for c in columns):
                    continue
                place = (
                    f"`{setting}` of {table.spec.path.name} lists '{word}', which no cell holds."
                )
                if len(word) > 3 and (hint := did_you_mean(word, others, cutoff=0.85)):
                    raise InputError(f"The {place}{hint}", public=f"The {place}")
                if setting == "recode" and not word.isdigit():
                    yield f"The {place}"


def unmatched_codes(
    spec: CohortSpec, entries: pd.DataFrame, widened: Collection[str]
) -> Iterator[str]:
    """Yield a sentence for each list of codes that may not find whom it is meant to.

    One that is plainly mistaken is refused. `entries` are the systems and codes of all events.
    In the `widened` systems, the lists have taken in their concepts' descendants.
    """
    present, ready = set(entries["system"]), {f"flag {name}" for name in spec.ready_flags()}
    coarse = []
    for owner, lists in spec.code_lists().items():
        own = {s: stems for s, stems in with_both_editions(lists).items() if s in present}
        if present and not own:
            raise InputError(
                f"The {owner} has codes in {', '.join(lists)}, but the events have none. They are "
                f"in: {', '.join(sorted(present))}.",
                public=f"The events have none of the code systems of the {owner}.",
            )
        if own.keys() & {*DIAGNOSES} and (left := sorted(present & {*DIAGNOSES} - own.keys())):
            yield f"The {owner} lists no {left[0]} codes, so records in that system never count."
        for system, stems in own.items():
            codes = entries[entries["system"] == system]
            starts = [bounds(stem, system)[0] for stem in stems] if system in DIAGNOSES else []
            if codes["code"].isin([start[:3] for start in starts if len(start) > 3]).any():
                coarse.append(owner)
            if owner not in ready:
                if system in OMOP_SYSTEMS and not listed_in({system: stems}, codes).any():
                    _refuse_concepts(owner, system, system in widened)
                yield from _unmatched_stems(owner, system, stems, codes)
    if coarse := list(dict.fromkeys(coarse)):
        more = f" and {len(coarse) - 3} more" * (len(coarse) > 3)
        yield (
            f"The {', '.join(coarse[:3])}{more} list{'s' * (len(coarse) == 1)} codes in more detail "
            "than some records give. Those records do not count as yes."
        )


def without_descendants(spec: CohortSpec) -> Iterator[str]:
    """Yield a sentence if OMOP concepts are listed with no table of what lies under them."""
    of_concepts = (table for table in spec.events if matching(["*_concept_id"], table.code))
    systems = {table.system for table in of_concepts if not table.ancestors}
    if owners := [owner for owner, lists in spec.code_lists().items() if systems & lists.keys()]:
        yield (
            f"Without a CONCEPT_ANCESTOR table, only the very concepts listed count for the "
            f"{', '.join(owners)}. Patients with a more specific concept are missed."
        )


def _refuse_concepts(owner: str, system: str, has_descendants: bool) -> None:
    remedy = (
        f"Check that the ids are those of standard concepts, and that `{system}` is their domain."
    )
    if not has_descendants:
        remedy += (
            " Their descendants count only if the folder has a CONCEPT_ANCESTOR table: add it, or "
            "list them too."
        )
    below = ", or one under it" * has_descendants
    raise InputError(f"No record has a concept of the {owner}{below}. {remedy}", public=True)


def _unmatched_stems(
    owner: str, system: str, stems: Sequence[str], codes: pd.DataFrame
) -> Iterator[str]:
    if is_hierarchical(system):
        unused = [stem for stem in stems if not listed_in({system: [stem]}, codes).any()]
    else:
        held = set(codes["code"])
        unused = [stem for stem in stems if " ".join(stem.upper().split()) not in held]
    is_dead = len(unused) == len(stems)
    if system in ("icd9cm", "icd10cm"):
        real = official(system).reset_index().assign(system=system)
        if unreal := [stem for stem in unused if not listed_in({system: [stem]}, real).any()]:
            yield f"The {owner} lists {', '.join(unreal[:5])}, in neither {system} nor the records."
    words = [stem for stem in unused if is_dead or not any(map(str.isdigit, stem))]
    if words and not is_hierarchical(system) and system not in OMOP_SYSTEMS:
        raise InputError(
            f"The {owner} lists {', '.join(map(repr, words[:10]))}, which no record in {system} "
            f"has.{did_you_mean(words[0], codes['code'])} Correct or remove it.",
            public=f"The {owner} lists a code that no record has.",
        )
    if is_dead:
        yield f"No record in {system} has any code of the {owner}."
