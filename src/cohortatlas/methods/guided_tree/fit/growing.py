"""Growing the whole tree, as the DAG and `fit` do."""

from pathlib import Path

from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training


def grow_tree(training: Training, settings: GuideSettings, files: list[Path]) -> tuple[Model, str]:
    """Follow the decisions file, if there is one, and let the guide decide the other nodes.

    Returns the model, and the text of the decisions file that replays to it.
    """
    steering = Steering(training, settings)
    for path in files:
        steering.replay(path)
    steering.finish()
    return Model.of(steering.tree, training, settings), steering.decisions()
