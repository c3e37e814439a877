from cohortatlas.dag.job import job
from cohortatlas.results.disclosure import disclose
from cohortatlas.results.files import write_summary, write_tables
from cohortatlas.results.findings import Findings
from cohortatlas.storage import load, save

with job() as step:
    simulated = step.params.about["simulated"]
    findings = load(Findings, step.input.findings)
    write_tables(findings, step.output.private_tables, simulated=simulated)

    disclosed = disclose(findings)
    save(disclosed, step.output.disclosed)
    write_tables(disclosed, step.output.tables, simulated=simulated)
    write_summary(disclosed, step.params.about, step.output.summary)
