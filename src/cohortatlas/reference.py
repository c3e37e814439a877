"""The config's JSON Schema and reference page, both made from the typed settings.

`python -m cohortatlas.reference` rewrites them in a checkout.
"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core.core_schema import ModelSchema

from cohortatlas.cohort.spec import CohortSpec, TableSpec
from cohortatlas.config.parse import Outline
from cohortatlas.methods import METHODS, settings_class
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis, Closed

Schema = dict[str, Any]

INTRODUCTION = """\
# Config reference

Every key, with its default. An unknown key is an error. Wherever a list is expected, a single value
will do. [config/schema.json](../config/schema.json) gives editors the same information; both files
are written by `python -m cohortatlas.reference`.
"""


class _Described(GenerateJsonSchema):
    """Describes each key by the text under its field.

    pydantic's `use_attribute_docstrings` would parse the settings' source in every process.
    """

    def model_schema(self, schema: ModelSchema) -> Schema:
        described = super().model_schema(schema)
        for key, text in _field_texts(schema["cls"]).items():
            if text and key in described["properties"]:
                described["properties"][key]["description"] = text
        return described


def _field_texts(settings: type) -> dict[str, str]:
    texts = {}
    for cls in (cls for cls in reversed(settings.__mro__) if issubclass(cls, Closed)):
        (definition,) = ast.parse(inspect.getsource(cls)).body
        for statements in pairwise([*ast.iter_child_nodes(definition), None]):
            match statements:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    texts[key] = inspect.cleandoc(text)
                case ast.AnnAssign(ast.Name(key)), _:
                    texts[key] = ""
    return texts


def schema() -> Schema:
    """Return the JSON Schema of a config file."""
    classes: list[type[Closed]] = [Outline, CohortSpec, *map(settings_class, METHODS)]
    links, definitions = models_json_schema(
        [(cls, "validation") for cls in classes], schema_generator=_Described
    )
    outline, cohort, *methods = links.values()
    known = definitions["$defs"]
    for method, link in zip(METHODS, methods, strict=True):
        known[_name(link)]["properties"]["method"]["const"] = method
    root = known.pop(_name(outline))
    for section, entry in (("cohorts", cohort), ("analyses", {"oneOf": methods})):
        names = root["properties"][section]["patternProperties"]
        names |= dict.fromkeys(names, entry)
    _allow_shorthands(known)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": known}


def _allow_shorthands(node: Any) -> Any:
    """As the settings do, take one value for a list, and a number for text."""
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    ):
        _allow_shorthands(child)
    match node:
        case {"type": "string"}:
            node["type"] = ["string", "number"]
        case {"type": "array", "items": item}:
            node["anyOf"] = [{"type": node.pop("type"), "items": node.pop("items")}, item]
    return node


def reference_page() -> str:
    """Return the page that lists every key with its default."""
    root = schema()
    known, sections = root["$defs"], root["properties"]
    (cohort,), (analyses,) = (
        sections[s]["patternProperties"].values() for s in ("cohorts", "analyses")
    )
    methods = [known[_name(link)]["properties"] for link in analyses["oneOf"]]
    shared = {key: methods[0][key] for key in Analysis.model_fields}
    any_table = _allow_shorthands(TableSpec.model_json_schema(schema_generator=_Described))[
        "properties"
    ]
    tables = {
        "Top level": sections,
        "A cohort": known[_name(cohort)]["properties"],
        "Any of a cohort's tables": any_table,
        "Any analysis": shared | {"method": {"description": f"One of {', '.join(METHODS)}."}},
    }
    by_method = dict(zip(METHODS, methods, strict=True))
    describing = [method for method in METHODS if issubclass(settings_class(method), Describing)]
    compared = {key: by_method[describing[0]][key] for key in Describing.model_fields}
    tables[f"Outcomes of {', '.join(describing)}"] = compared
    for method, keys in by_method.items():
        tables[method] = {
            key: own for key, own in keys.items() if key not in shared and own != compared.get(key)
        }
    lines = [INTRODUCTION]
    for title, keys in tables.items():
        lines += [f"## {title}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [*_rows(keys, known, "", any_table), ""]
    return "\n".join(lines)


def _rows(keys: Schema, known: Schema, prefix: str, any_table: Schema) -> Iterator[str]:
    """A row for each key at any depth, but for those that every table has."""
    for key, field in keys.items():
        if prefix and any_table.get(key) == field:
            continue
        nested = [] if key in ("cohorts", "analyses") else list(_nested(field, known))
        default = field.get("default")
        shown = "" if default in (None, [], {}) or nested else f"`{json.dumps(default)}`"
        described = field if "description" in field or "$ref" not in field else known[_name(field)]
        meaning = " ".join(described.get("description", "").split()).replace("|", r"\|")
        choices = ", ".join(f"`{choice}`" for choice in field.get("enum", []))
        yield f"| `{prefix}{key}` | {shown} | {meaning}{f' One of {choices}.' if choices else ''} |"
        for step, inner in dict(nested).items():
            yield from _rows(inner, known, f"{prefix}{key}{step}.", any_table)


def _nested(field: Schema, known: Schema, step: str = "") -> Iterator[tuple[str, Schema]]:
    """The settings classes inside a field, with `.<name>` for a mapping on the way."""
    if "$ref" in field and "properties" in known[_name(field)]:
        yield step, known[_name(field)]["properties"]
    for option in field.get("anyOf", []):
        yield from _nested(option, known, step)
    for entry in (field.get("additionalProperties"), *field.get("patternProperties", {}).values()):
        if isinstance(entry, dict):
            yield from _nested(entry, known, f"{step}.<name>")


def _name(link: Schema) -> str:
    return link["$ref"].rpartition("/")[2]


def generated_files() -> dict[str, str]:
    """Return the contents of both files by their paths."""
    return {
        "config/schema.json": json.dumps(schema(), indent=1) + "\n",
        "docs/config.md": reference_page(),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        Path(name).write_text(text, encoding="utf-8")
