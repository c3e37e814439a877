"""Records that a join has copied count once; real patients with the same codes count in full."""

from dataclasses import replace

import numpy as np
from code_analyses import Analysis, blocks
from planted_codes import cohort_from, planted
from support import study_of

from cohortatlas.disclosure.findings import complete
from cohortatlas.methods.code_clusters.fit.copies import copied_rows


def unevenly(n):
    """Rows of a bad join: most of n records once, and some 5, 20 or 100 times."""
    return np.repeat(np.arange(n), np.r_[[100] * 2, [20] * 6, [5] * 20, [1] * (n - 28)])


def test_unevenly_copied_records_are_one_population_and_the_cause_is_named():
    codes = planted(600, 100, 1, seed=3, healthy=True).codes.matrix
    found = complete(Analysis(cohort_from(codes[unevenly(600)]), "findings", repeats=2).findings)
    assert found.summary["verdict"] == "none"
    assert any("copied them under new ids" in point for point in found.trust)


def test_evenly_copied_records_are_one_small_population():
    codes = planted(60, 100, 1, seed=3, healthy=True).codes.matrix
    support = Analysis(cohort_from(codes[np.arange(900) % 60]), k={"max": 4}).choice.support
    assert (support.verdict, support.too_few) == ("none", True)


def test_copied_records_add_no_clusters_to_real_subtypes():
    chances, subtype, rng = blocks(700, 3, 6, 0.75)
    codes, rows = rng.random(chances.shape) < chances, unevenly(700)
    analysis = Analysis(cohort_from(codes[rows], subtype=subtype[rows].astype(str)))
    assert analysis.n_clusters == 3
    assert analysis.ari() >= 0.9


def test_one_row_stands_for_a_copied_record_and_test_patients_have_no_say():
    chances, _, rng = blocks(500, 1, 30, 0.4)
    codes, record = rng.random(chances.shape) < chances, unevenly(500)
    study = study_of(cohort_from(codes[record]))
    is_copy, test = copied_rows(study, study.cohort.codes.matrix), study.rows("test")
    assert sorted(np.delete(record, np.r_[test, np.flatnonzero(is_copy)])) == sorted(
        set(np.delete(record, test))
    )
    changed = codes[record]
    changed[test] = codes[40]
    assert (copied_rows(study, cohort_from(changed).codes.matrix) == is_copy).all()


def test_one_short_record_copied_a_hundred_times_counts_once():
    codes = planted(1_000, 100, 1, seed=3, healthy=True).codes.matrix
    short = np.flatnonzero(codes.sum(axis=1) == 2)[0]
    record = np.r_[np.arange(1_000), [short] * 100]
    study = study_of(cohort_from(codes[record]))
    is_copy = copied_rows(study, study.cohort.codes.matrix)
    assert set(record[is_copy]) == {short}
    assert is_copy.sum() == np.sum(np.delete(record, study.rows("test")) == short) - 1


def test_many_real_patients_with_the_same_few_codes_all_count():
    chances, _, rng = blocks(3_000, 3, 3, 0.95)
    chances[:, 9:] = 0.01
    codes = rng.random(chances.shape) < chances
    assert np.unique(codes, axis=0, return_counts=True)[1].max() > 400
    study = study_of(cohort_from(codes))
    assert not copied_rows(study, study.cohort.codes.matrix).any()


def test_a_persons_visits_with_the_same_codes_count_once_and_condemn_nobody_else():
    codes = planted(400, 20, 1, seed=3, healthy=True, background=2).codes.matrix
    person = unevenly(400)
    cohort = cohort_from(codes[person])
    study = study_of(replace(cohort, identity=cohort.identity.assign(person=person.astype(str))))
    is_counted = ~copied_rows(study, study.cohort.codes.matrix)
    is_counted[study.rows("test")] = False
    assert sorted(person[is_counted]) == sorted(set(np.delete(person, study.rows("test"))))
