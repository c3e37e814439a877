from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.methods import method_module
from cohortatlas.plots.figure import save_figures
from cohortatlas.storage import load, save

with job() as step:
    about = step.params.about
    figures = method_module(about["method"], "figures").draw(load(Findings, step.input.disclosed))
    captions = save_figures(
        figures, step.output.figures, dpi=step.params.dpi, simulated=about["simulated"]
    )
    save(captions, step.output.captions)
