from cohortatlas.cohort.spec import SimulationSpec
from cohortatlas.dag.job import job
from cohortatlas.simulate.files import write_simulated

with job() as step:
    write_simulated(SimulationSpec(**step.params.simulation), step.params.seed, step.output[0])
