"""Which values are too far from those of training to be answered."""

import numpy as np
import pytest

from cohortatlas.cohort.training_profile import Spread

rng = np.random.default_rng(3)
COLUMNS = {
    "sodium": (rng.normal(139, 3, 1800).round(), [112, 158, 172], [70, 14, 1400, -139]),
    "potassium": (rng.normal(4.3, 0.45, 1800).round(1), [2, 7.2, 9], [0.4, 43, 0]),
    "creatinine": (rng.lognormal(4.5, 0.38, 1800).round(), [25, 700], [0.9, 8, 9000]),
    "crp": (rng.lognormal(1, 1, 1800).round(1) + 0.1, [0, 180], [-5, 1800]),
    "temperature": (rng.normal(37, 0.5, 1800).round(1), [30, 42], [98.6, 3.7]),
    "base excess": (rng.normal(-1, 2.2, 1800), [-25, 18], [-120, 120]),
    "admissions": (rng.poisson(0.8, 1800), [0, 12], [-1, 99]),
    "flag": (rng.random(1800) < 0.3, [0, 1], [2, -1]),
    "rare flag": (rng.random(1800) < 0.01, [0, 1], [2, -1]),
    "coded": (rng.integers(1, 4, 1800), [1, 3], [0, 9]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_very_ill_lie_within_the_limits_and_mistakes_do_not(name):
    values, possible, mistaken = COLUMNS[name]
    floor, ceiling = Spread.of(values.astype(float)).limits()
    assert [v for v in [*possible, *values, *mistaken] if floor <= v <= ceiling] == [
        *possible,
        *values,
    ]
