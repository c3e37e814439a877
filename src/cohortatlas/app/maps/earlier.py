"""The patients whom a map showed before this one, so that no click loses what was typed."""

from dataclasses import asdict, dataclass

from pydantic import TypeAdapter

from cohortatlas.app.forms import Form

KEPT_PICKS, KEPT_TYPED = 3, 10


@dataclass(frozen=True)
class Earlier:
    """A patient as the form held them."""

    title: str
    picked: str
    fields: dict[str, str]
    """Empty for one of the study's patients who was not changed."""


_EARLIER = TypeAdapter(list[Earlier])


def earlier_in(form: Form) -> list[Earlier]:
    """Return the form's earlier patients, the latest first."""
    return form.listed("earlier", _EARLIER)


def set_aside(form: Form, leaving: Earlier | None, coming: Earlier) -> None:
    """List the patient who leaves. Those who were only picked push out none who were typed."""
    listed = [*filter(None, [leaving]), *(own for own in earlier_in(form) if own != leaving)]
    listed = [own for own in listed if (own.picked, own.fields) != (coming.picked, coming.fields)]
    kept = [own for own in listed if own.fields][:KEPT_TYPED]
    kept += [own for own in listed if not own.fields][:KEPT_PICKS]
    form.set_list("earlier", [asdict(own) for own in listed if own in kept])
