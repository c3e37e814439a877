"""cohortatlas from Python: fit a method, or apply a saved model. docs/python.md is the reference.

>>> result = fit("stable_clusters", {"patients": {"data": frame, "id": "id"}}, outcomes=["died"])
>>> result.save("results")
>>> model = load("results/private/stable_clusters/model")
>>> model.apply(patients="new.csv")
"""

from cohortatlas.errors import InputError
from cohortatlas.pipeline.applying import SavedModel, load
from cohortatlas.pipeline.fitting import fit
from cohortatlas.pipeline.result import Result

__all__ = ["InputError", "Result", "SavedModel", "fit", "load"]
