"""Which values are answered at once, which on being confirmed, and which never."""

import numpy as np
import pytest

from cohortatlas.cohort.spread import Spread

rng = np.random.default_rng(3)
COLUMNS = {
    "sodium": (rng.normal(139, 3, 1800).round(), [112, 172, 14, 1400], [-139]),
    "crp": (rng.lognormal(1, 1, 1800).round(1) + 0.1, [0, 180, 1800], [-5]),
    "base excess": (rng.normal(-1, 2.2, 1800), [-25, 18, -120], []),
    "age": (rng.integers(18, 90, 1800), [17, 0, 105], [-1, 121]),
    "flag": (rng.random(1800) < 0.3, [], [2, -1]),
    "rare flag": (rng.random(1800) < 0.01, [], [2, -1]),
    "coded": (rng.integers(1, 4, 1800), [0, 9], [-9]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_no_seen_value_is_doubted_and_only_the_impossible_are_refused(name):
    values, doubtful, impossible = COLUMNS[name]
    spread = Spread.of(values.astype(float))
    floor, ceiling = spread.possible(is_age=name == "age")
    assert not spread.is_outside(np.array([float(f"{v:.6g}") for v in values * 1.0])).any()
    assert spread.is_outside(np.array([*doubtful, *impossible])).all()
    assert [v for v in [*values, *doubtful, *impossible] if not floor <= v <= ceiling] == impossible


@pytest.mark.parametrize(
    ("values", "ill", "absurd"),
    [
        (rng.normal(130, 18, 900).round(), [40, 300], [0]),
        (rng.normal(37.2, 0.7, 900).round(1), [24, 44], [0, 3.9, 391]),
        (COLUMNS["crp"][0], [0, 600], [1e15]),
        (COLUMNS["base excess"][0], [-35, 30], [-900, 900]),
        (rng.integers(1, 3, 900), [0, 9], [99]),
    ],
)
def test_the_absurd_are_told_from_the_very_ill(values, ill, absurd):
    spread = Spread.of(values.astype(float))
    assert [v for v in (*values, *ill, *absurd) if spread.is_absurd(v)] == absurd
