# Snakemake reads this by itself, and only from here. For a cluster, see workflow/profiles/slurm.
cores: all
rerun-incomplete: true
scheduler: greedy
