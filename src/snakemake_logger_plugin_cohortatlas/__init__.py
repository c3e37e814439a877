"""Offers cohortatlas's console as `snakemake --logger cohortatlas`. Snakemake finds it by name."""

from cohortatlas.dag.console import Console as LogHandler

__all__ = ["LogHandler"]
