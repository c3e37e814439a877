"""What the Snakefile and its scripts need beyond the library."""

from pathlib import Path

_BUNDLED = Path(__file__).with_name("bundled")
DAG_ROOT = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).resolve().parents[3]
"""The folder of the Snakefile: inside an installed wheel, or the top of a checkout."""
