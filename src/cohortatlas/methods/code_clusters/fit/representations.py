"""The fitted latent spaces, in a form that later steps can read without importing torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.fit.design import Design


@dataclass(frozen=True)
class Representation:
    """An encoder, and the rows behind it."""

    encoder: Encoder
    rows: np.ndarray
    """The study's rows on which it was fitted."""
    algorithm: str
    """The one that clusters its latent space better."""


@dataclass(frozen=True)
class Representations:
    """The chosen autoencoder, its comparisons and its refits."""

    keys: list[str]
    """The codes that are read, commonest first."""
    design: Design
    chosen: Representation
    comparisons: dict[str, Representation]
    """The plain autoencoder, PCA and factor analysis, of the chosen size."""
    repeats: list[Representation]
    grid: pd.DataFrame
    is_copy: np.ndarray
    """The study's rows that repeat another's record, and so have no say in any fit or choice."""

    def codes(self, study: Study) -> sparse.csr_array:
        """Return the study's matrix of the codes that are read."""
        return study.cohort.codes.select(self.keys)


def commonest_codes(study: Study) -> list[str]:
    """Return every code that a training patient has, commonest first."""
    counts = study.cohort.codes.take(study.rows("train")).counts()
    if len(counts) < 2:
        raise InputError(
            "The training patients have fewer than two different codes between them. Check the "
            "cohort's `events` and the analysis's `where`."
        )
    return counts.sort_values(ascending=False, kind="stable").index.tolist()
