"""How the findings of the shared steps join a method's own, before disclosure control."""

from dataclasses import replace

from cohortatlas.describe.findings import Findings


def joined(
    own: Findings,
    outcomes: Findings | None = None,
    validation: Findings | None = None,
    overview: Findings | None = None,
) -> Findings:
    """Return a method's findings with the shared steps'. The answer opens with the outcomes."""
    shared = [part for part in (outcomes, validation) if part]
    parts = [own, *shared]
    return replace(
        own,
        answer=" ".join(
            part.answer for part in (outcomes, own, validation) if part and part.answer
        ),
        trust=[point for part in parts for point in part.trust],
        methods=" ".join(part.methods for part in parts if part.methods),
        summary={name: value for part in parts for name, value in part.summary.items()},
        tables=[
            *(overview.tables if overview else []),
            *own.tables[:1],
            *(t for part in shared for t in part.tables),
            *own.tables[1:],
        ],
        analysed=(overview or own).analysed,
        private={name: rows for part in parts for name, rows in part.private.items()},
    )
