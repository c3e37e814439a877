"""The findings of an analysis that fans out: one row for each subset."""

import pandas as pd

from cohortatlas.describe.findings import Findings, Table


def compare_subsets(conditions: dict[str, str], findings: dict[str, Findings]) -> Findings:
    """Put one reader's copies of the subsets' findings side by side."""
    rows = [
        {"subset": name, "condition": conditions[name].replace("`", "")}
        | {key: value for key, value in found.summary.items() if not isinstance(value, list | dict)}
        for name, found in findings.items()
    ]
    return Findings(
        answer=f"The analysis ran separately in {len(rows)} subsets: {', '.join(findings)}.",
        trust=["Error rates hold for each subset, not for all of them together."],
        methods="Subsets were chosen by their share of training rows, and kept the same split.",
        summary={"subsets": {name: found.summary for name, found in findings.items()}},
        tables=[Table("winners", "The chosen model in each subset.", pd.DataFrame(rows))],
    )
