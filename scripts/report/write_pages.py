import json
from pathlib import Path

from cohortatlas.results.disclosure import complete

from cohortatlas.dag.devices import device_behind
from cohortatlas.dag.job import job
from cohortatlas.dag.paths import work
from cohortatlas.describe.findings import Caption, Findings
from cohortatlas.io.notes import Notes
from cohortatlas.report.data_page import write_data_page
from cohortatlas.report.page import Section, private_pictures, public_pictures, write_page
from cohortatlas.storage import load


def captions(analysis: str, kind: str) -> list[Caption]:
    folder = Path(work(kind).format(analysis=analysis))
    return load(list[Caption], folder) if analysis in step.params.fitted else []


with job() as step:
    public, private = [], []
    folders = zip(step.input.disclosed, step.input.findings, strict=True)
    for (name, about), (disclosed, whole) in zip(
        step.params.sections.items(), folders, strict=True
    ):
        about = about | {"device": device_behind(whole)}
        shared = captions(name, "captions")
        pictures = public_pictures(name, shared)
        public.append(Section(name, **about, findings=load(Findings, disclosed), pictures=pictures))
        pictures = private_pictures(name, shared, captions(name, "private_captions"))
        findings = complete(load(Findings, whole))
        private.append(Section(name, **about, findings=findings, pictures=pictures))

    checksums: dict[str, str] = {}
    for file in step.input.checksums:
        checksums |= json.loads(Path(file).read_text())
    seed = step.params.seed
    write_page(public, step.output.report, seed=seed, checksums=checksums, private=False)
    write_page(private, step.output.private, seed=seed, checksums=checksums, private=True)

    cohorts = step.params.is_simulated
    notes = {name: load(Notes, path) for name, path in zip(cohorts, step.input.notes, strict=True)}
    write_data_page(notes, cohorts, step.output.data, private=False)
    write_data_page(notes, cohorts, step.output.private_data, private=True)
