"""One folder for each method; docs/adding-a-method.md gives the modules that each must have."""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

# So that the GPU benchmark can import the networks without pydantic.
if TYPE_CHECKING:
    from cohortatlas.methods.declaration import Method
    from cohortatlas.settings.shared import Analysis

METHODS = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def method_module(method: str, module: str) -> ModuleType:
    """Import one part of a method, so that a job pays only for the libraries it uses."""
    return importlib.import_module(f"{__name__}.{method}.{module}")


def declared(method: str) -> "Method":
    """Return the method's declaration of its steps."""
    return method_module(method, "steps").METHOD


def settings_class(method: str) -> type["Analysis"]:
    """Return the class of the settings that an analysis of this method takes."""
    return method_module(method, "settings").Settings
