import pandas as pd
from cohortatlas.results.disclosure import complete, disclose
from cohortatlas.results.overlap import differs_by_few

from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.report.files import write_summary, write_tables
from cohortatlas.storage import load, save

with job() as step:
    simulated = step.params.about["simulated"]
    findings = load(Findings, step.input.findings)
    write_tables(complete(findings), step.output.private_tables, simulated=simulated)

    *earlier, own = (pd.read_parquet(path)["id"] for path in step.input.studies)
    is_near = differs_by_few(pd.read_parquet(step.input.ids), earlier, own)
    disclosed = disclose(findings, differs_by_few=is_near)
    save(disclosed, step.output.disclosed)
    write_tables(disclosed, step.output.tables, simulated=simulated)
    write_summary(disclosed, step.params.about, step.output.summary)
