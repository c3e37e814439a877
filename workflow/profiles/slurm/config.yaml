# snakemake --workflow-profile workflow/profiles/slurm --configfile FILE
# Set the partitions and the account; docs/cluster.md explains the rest.
default-resources:
  slurm_partition: cpu
  gpu_partition: gpu  # remove this line to train without GPUs
  # gpu_gres: "gpu:1"  # where GPUs must be asked for by --gres
  # slurm_account: my_lab

executor: slurm
jobs: 50
cores: 8  # the most that one job asks for
local-cores: 1
retries: 2  # each with twice the memory and time, and threads if the step can use them
keep-going: true
rerun-incomplete: true
scheduler: greedy
latency-wait: 60
slurm-status-command: squeue  # sacct never notices a cancelled job
slurm-init-seconds-before-status-checks: 10

# Short steps that follow one another share one job.
groups:
  select_rows: select
  check_columns: select
  undersample: select
  select_unlabelled: profiles
  reduce_profiles: profiles
  grow_tree: tree
  evaluate_guided_tree: tree
  choose_latent_map: map
  build_latent_model: map
  evaluate_latent_map: map
  choose_stable_clusters: stable
  evaluate_stable_clusters: stable
  choose_code_clusters: subtypes
  lay_out_codes: subtypes
  evaluate_code_clusters: subtypes
  combine_groups: risk
  evaluate_comorbidity_risk: risk
  disclose: report
  draw_figures: report
  score_patients: report
  describe_study: report
  describe_outcomes: report
  validate_model: report
  draw_private_figures: report
