"""cohortatlas from Python: fit a method, or apply or validate a model. See docs/python.md.

>>> result = fit("stable_clusters", {"patients": {"data": frame, "id": "id"}}, outcomes=["died"])
>>> result.save("results")
>>> model = load("results/private/stable_clusters/model")
>>> model.apply(patients="new.csv")
>>> validate(model, patients="other_site.csv").save("validation")
"""

from cohortatlas.errors import InputError
from cohortatlas.pipeline.applying import SavedModel, load
from cohortatlas.pipeline.external import ValidationResult, validate
from cohortatlas.pipeline.fitting import fit
from cohortatlas.pipeline.result import Result

__all__ = ["InputError", "Result", "SavedModel", "ValidationResult", "fit", "load", "validate"]
