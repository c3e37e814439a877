"""Reading files into a cohort: formats, then cells, then tables."""
