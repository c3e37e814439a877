import pytest
import yaml

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.io.read import read_with_notes


@pytest.fixture
def read_noted(tmp_path):
    """Reads a cohort's YAML. Each keyword is the text of a CSV file of that name."""

    def read(config, **files):
        for name, text in files.items():
            content = text if isinstance(text, bytes) else text.encode()
            (tmp_path / f"{name}.csv").write_bytes(content)
        return read_with_notes(CohortSpec(**yaml.safe_load(config)).in_folder(tmp_path))

    return read


@pytest.fixture
def read(read_noted):
    return lambda config, **files: read_noted(config, **files)[0]


@pytest.fixture
def column(read):
    """One column of cells, read with the table's further settings."""

    def read_column(cells, settings="", separator=",", name="x"):
        rows = [f'{n}{separator}"{cell}"' for n, cell in enumerate(cells)]
        text = "\n".join([f"id{separator}{name}", *rows])
        return read(f"patients: {{path: p.csv, id: id, {settings}}}", p=text).column(name)

    return read_column


@pytest.fixture
def codes_by_id():
    def listed(cohort):
        keys, matrix = cohort.codes.vocabulary.index, cohort.codes.matrix.toarray()
        return {id_: list(keys[row > 0]) for id_, row in zip(cohort.ids, matrix, strict=True)}

    return listed
