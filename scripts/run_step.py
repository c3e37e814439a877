"""Runs one step of any method: loads what it needs, calls it, and saves what it gives."""

import inspect
from typing import Any, get_args, get_type_hints

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import analysis_of, job
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import MODEL, STUDY
from cohortatlas.models import save_model
from cohortatlas.storage import load, save

with job() as rule:
    analysis = analysis_of(rule)
    method = declared(analysis.method)
    step = method.step(rule.params.step)
    kinds = get_type_hints(step.load())
    inputs: dict[str, Any] = {}
    for name, parameter in zip(step.needs, inspect.signature(step.load()).parameters, strict=False):
        if method.gathers(step, name):
            inputs[name] = [load(get_args(kinds[parameter])[0], part) for part in rule.input[name]]
        else:
            inputs[name] = load(kinds[parameter], rule.input[name])
    parts = {str(part): part for part in step.parts(analysis)} if step.parts else {}
    part = parts[rule.wildcards.part] if parts else None
    made = step.run(list(inputs.values()), analysis, rule.params.settings, rule.params.seed, part)
    for name, product in made.items():
        if name == MODEL:
            study = inputs.get(STUDY) or load(Study, rule.input[STUDY])
            save_model(product, study.part("train"), rule.output[name])
        else:
            save(product, rule.output[name])
