from pathlib import Path

from cohortatlas.dag.job import job
from cohortatlas.mapping.umap_layout import compile_umap

with job() as step:
    compile_umap()
    Path(step.output[0]).touch()
