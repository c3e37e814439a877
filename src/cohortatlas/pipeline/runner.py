"""Running a method's declared steps in this process."""

from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from cohortatlas.cohort.study import Study
from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import BALANCED, STUDY, UNLABELLED_STUDY
from cohortatlas.settings.shared import Analysis


def run_steps(
    study: Study,
    analysis: Analysis,
    *,
    until: str | None = None,
    on_start: Callable[[str], object] = lambda _: None,
    on_end: Callable[[], object] = lambda: None,
) -> dict[str, Any]:
    """Run the method's steps on a study, and return everything that they gave, by name.

    What is made in parts is a list. The run ends early once `until` has been made, and `on_start`
    is told the title of each step as it starts.
    """
    method = declared(analysis.method)
    products: dict[str, Any] = {STUDY: study, UNLABELLED_STUDY: study}
    if any(BALANCED in step.needs for step in method.steps):
        products[BALANCED] = balanced_training_rows(study, dict(analysis)["group"])
    for step in method.steps:
        step.load()
        own, results = step.own_settings(analysis, study.cohort.spec), []
        for position, part in enumerate(step.parts_of(analysis)):
            on_start(step.title(part))
            inputs = [
                products[name][position] if method.pairs(step, name) else products[name]
                for name in step.needs
            ]
            # As in the DAG: more threads would change the rounding, which training amplifies.
            with threadpool_limits(1):
                results.append(step.run(inputs, analysis, own, study.seed, part))
            on_end()
        for name in step.gives:
            products[name] = [made[name] for made in results] if step.parts else results[0][name]
        if until in products:
            break
    return products
