"""What both clustering methods say of their clusters, in the same words."""

from collections.abc import Iterable, Mapping

from cohortatlas.stats.intervals import interval_text

STABLE_JACCARD = 0.75


def cluster_list(numbers: Iterable[int]) -> str:
    """Such as `clusters 2, 5`; empty for none."""
    names = list(map(str, numbers))
    return f"cluster{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""


def agreement_text(scores: Mapping[str, float], name: str) -> str:
    """The named score, with its `_low` and `_high`."""
    value = interval_text(scores[name], scores[f"{name}_low"], scores[f"{name}_high"])
    return f"an adjusted Rand index (ARI) of {value}, where 1 is full agreement and 0 is chance"
