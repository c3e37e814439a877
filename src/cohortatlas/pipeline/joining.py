"""How the findings of the shared steps join a method's own, before disclosure control."""

import re
from dataclasses import replace

from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import named


def joined(
    own: Findings,
    outcomes: Findings | None = None,
    validation: Findings | None = None,
    overview: Findings | None = None,
) -> Findings:
    """Return a method's findings with the shared steps'.

    The answer opens with the outcomes, unless it must first say that there are no clusters.
    """
    if outcomes:
        outcomes = replace(outcomes, answer=_with_rules(outcomes.answer, own))
    shared = [part for part in (outcomes, validation) if part]
    parts = [own, *shared]
    leading = (own, outcomes) if own.summary.get("verdict") == "none" else (outcomes, own)
    return replace(
        own,
        answer=" ".join(part.answer for part in (*leading, validation) if part and part.answer),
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


def _with_rules(answer: str, own: Findings) -> str:
    """Say who is in each leaf that the answer mentions, from a tree's own table of rules."""
    table = next((t for t in own.tables if {"node", "rule"} <= set(t.rows)), None)
    if table is None:
        return answer
    rules = table.rows["rule"]
    if table.rows_rest_on:
        rules = rules.combine(table.rows[table.rows_rest_on], named)
    words = {f"leaf {node}": rule for node, rule in zip(table.rows["node"], rules, strict=True)}
    return re.sub(
        r"\bleaf \d+",
        lambda leaf: f"{leaf[0]} ({words[leaf[0]]})" if leaf[0] in words else leaf[0],
        answer,
    )
