import pandas as pd

from cohortatlas.dag.job import job
from cohortatlas.methods.comorbidity_risk.bands import fit_band
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import TreeSettings
from cohortatlas.storage import load, save

with job() as step:
    sample = load(Sample, step.input.sample)
    searched = load(dict[str, pd.DataFrame], step.input.searched)
    settings = TreeSettings(**step.params.settings)
    save(fit_band(sample, searched, int(step.wildcards.band), settings), step.output.fits)
