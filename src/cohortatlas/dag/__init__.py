"""What the Snakefile and its scripts need beyond the library."""
