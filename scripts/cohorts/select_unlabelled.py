from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.dag.job import job
from cohortatlas.io.read import read_cohort
from cohortatlas.settings.shared import Grouping, Selection
from cohortatlas.storage import save

with job() as step:
    cohort = read_cohort(CohortSpec.model_validate_json(step.params.spec))
    selection = Selection(**step.params.selection)
    save(select_study(cohort, selection, Grouping(), step.params.seed), step.output.study)
