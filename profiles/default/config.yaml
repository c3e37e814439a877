# Snakemake reads this by itself, and only from here. For a cluster, see workflow/profiles/slurm.
cores: all
keep-going: true
rerun-incomplete: true
scheduler: greedy
