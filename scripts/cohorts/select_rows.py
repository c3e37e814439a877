from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import select_study
from cohortatlas.dag.job import job
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.storage import load, save

with job() as step:
    cohort = load(Cohort, step.input.cohort)
    selection, grouping = Selection(**step.params.selection), Grouping(**step.params.grouping)
    study = select_study(cohort, selection, grouping, step.params.seed)
    save(study, step.output.study)
    study.cohort.identity.to_parquet(step.output.ids)
