from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.methods import method_module
from cohortatlas.models import load_model, read_patients
from cohortatlas.plots.figure import save_figures
from cohortatlas.storage import load, save

with job() as step:
    about = step.params.about
    study = load(Study, step.input.study)
    figures = method_module(about["method"], "private_figures").draw(
        load(Findings, step.input.findings),
        study,
        load_model(step.input.model),
        read_patients(step.input.patients, study),
    )
    captions = save_figures(
        figures, step.output.figures, dpi=step.params.dpi, simulated=about["simulated"]
    )
    save(captions, step.output.captions)
