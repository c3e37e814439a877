"""The whole config: parsing it, and putting every mistake into plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.preflight import (
    analysis_mistakes,
    inspect_cohort,
    label_mistakes,
    validation_mistakes,
)
from cohortatlas.disclosure.policy import Policy, PolicyOrNone
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.layouts import with_layout
from cohortatlas.methods import METHODS, settings_class
from cohortatlas.settings.shared import Analysis, Closed, Name

Model = TypeVar("Model", bound=BaseModel)


class FigureSettings(Closed):
    """How figures are written."""

    dpi: int = Field(300, ge=50, le=1200)
    """The resolution of PNG files."""


class Outline(Closed):
    """The top level of a config file."""

    seed: int = Field(1, ge=0)
    """Every random choice follows from it."""
    data_folder: Path = Path()
    """Where the cohorts' relative paths start."""
    cohorts: dict[Name, Any] = Field(min_length=1)
    """The data, by name."""
    analyses: dict[Name, Any] = Field(min_length=1)
    """What to do with it, by name."""
    disclosure: PolicyOrNone = Policy()
    """What the report may show; `none` for data that are public."""
    figures: FigureSettings = FigureSettings()
    """How figures are written."""


@dataclass(frozen=True)
class Config:
    """A whole config, checked."""

    seed: int
    cohorts: dict[str, CohortSpec]
    analyses: dict[str, Analysis]
    disclosure: Policy
    figures: FigureSettings


def parse_config(raw: Mapping[str, Any], *, check_files: bool = True) -> Config:
    """Return the typed config, or raise one InputError with every mistake in it and its headers."""
    mistakes: list[str] = []
    outline = _validated(Outline, raw, [], mistakes)
    cohorts, analyses = {}, {}
    contents = {}
    for name, entry in _section(raw, "cohorts").items():
        if spec := _validated(CohortSpec, entry, ["cohorts", name], mistakes):
            if spec.simulate and spec.tables():
                mistakes.append(f"cohorts.{name}: a simulated cohort cannot have tables too.")
            folder = Path(str(raw.get("data_folder", ""))).expanduser()
            try:
                cohorts[name] = spec = with_layout(spec.in_folder(folder))
            except InputError as error:
                mistakes.append(f"cohorts.{name}: {error}")
                continue
            if check_files:
                contents[name], found = inspect_cohort(spec)
                mistakes += [f"cohorts.{name}: {mistake}" for mistake in found]

    for name, entry in _section(raw, "analyses").items():
        method = str(entry.get("method", "")) if isinstance(entry, Mapping) else ""
        if method not in METHODS:
            hint = did_you_mean(method, METHODS)
            mistakes.append(f"analyses.{name}.method: must be one of {', '.join(METHODS)}.{hint}")
        elif analysis := _validated(settings_class(method), entry, ["analyses", name], mistakes):
            analyses[name] = analysis
            if analysis.cohort not in (named := list(map(str, _section(raw, "cohorts")))):
                hint = did_you_mean(analysis.cohort, named)
                mistakes.append(f"analyses.{name}: there is no cohort '{analysis.cohort}'.{hint}")
            elif known := contents.get(analysis.cohort):
                mistakes += [f"analyses.{name}: {m}" for m in analysis_mistakes(analysis, known)]
            for other in analysis.validate_on:
                if other not in named:
                    found = [f"there is no cohort '{other}'.{did_you_mean(other, named)}"]
                else:
                    known = contents.get(other)
                    found = validation_mistakes(analysis, other, known) if known else []
                mistakes += [f"analyses.{name}.validate_on: {mistake}" for mistake in found]

    for name, known in contents.items():
        if known:
            named = _names_in_analyses(raw)
            mistakes += [f"cohorts.{name}.labels: {m}" for m in label_mistakes(known, named)]

    if mistakes or outline is None:
        count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        raise InputError("\n  - ".join([f"The config has {count}:", *mistakes]))
    return Config(outline.seed, cohorts, analyses, outline.disclosure, outline.figures)


def _section(raw: Mapping[str, Any], name: str) -> dict[str, Any]:
    section = raw.get(name)
    return {str(k): v for k, v in section.items()} if isinstance(section, Mapping) else {}


def _names_in_analyses(raw: Mapping[str, Any]) -> list[str]:
    """Return what the analyses call their outcomes and categories."""
    entries = [entry for entry in _section(raw, "analyses").values() if isinstance(entry, Mapping)]
    return [n for own in entries for key in ("outcomes", "categories") for n in _section(own, key)]


def _validated(
    model: type[Model], raw: object, place: Sequence[str], mistakes: list[str]
) -> Model | None:
    """Unknown keys are reported and then passed over, so that the files still get checked."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        mistakes += [_in_plain_words(problem, model, place) for problem in error.errors()]
    try:
        return model.model_validate(raw, extra="ignore")
    except ValidationError:
        return None


def _in_plain_words(problem: Any, model: type[BaseModel], place: Sequence[str]) -> str:
    path = [*place, *(str(step) for step in problem["loc"] if step != "[key]")]
    match problem["type"]:
        case "extra_forbidden":
            text = f"unknown key.{_hint(problem['loc'], model)}"
        case "missing":
            text = "is needed."
        case "value_error":
            text = f"{problem['ctx']['error']}."
        case "string_type" if isinstance(problem["input"], int | float):
            text = "put this value in quotes; without them YAML may change it (042 becomes 34)."
        case "string_pattern_mismatch":
            text = (
                "a name may hold only letters, digits, _ and -, and starts with a letter or digit."
            )
        case "model_type" | "dict_type":
            text = "must be a set of `key: value` lines."
        case _:
            text = f"{problem['msg'].removeprefix('Input ')}."
    return f"{'.'.join(path)}: {text}"


def _hint(location: Sequence[str | int], model: type[BaseModel]) -> str:
    """Suggest a key that is allowed where the unknown one stands, or say where that one belongs."""
    *above, unknown = map(str, location)
    models = [model]
    for step in above:
        fields = [own.model_fields[step] for own in models if step in own.model_fields]
        models = [own for field in fields for own in _models_in(field.annotation)] or models
    keys = [name for own in models for name in own.model_fields]
    meant = {"date": "time", "time": "date"}.get(unknown)
    if meant not in keys and (section := next(_sections_with(unknown, model), None)):
        return f" It belongs {section}."
    return f" Did you mean '{meant}'?" if meant in keys else did_you_mean(unknown, keys)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _sections_with(key: str, model: type[BaseModel], place: str = "further out") -> Iterator[str]:
    if key in model.model_fields:
        yield place
    for name, field in model.model_fields.items():
        for inner in _models_in(field.annotation):
            yield from _sections_with(key, inner, f"under `{name}`")
