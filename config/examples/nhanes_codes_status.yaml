# Which few questions about prescriptions tell self-reported health statuses apart?
# NHANES 2013-18 (CDC/NCHS). The status comes from the questionnaire, not from the codes.
#   snakemake --cores 2 --configfile config/examples/nhanes_codes_status.yaml --config data_folder=DATA
seed: 1

cohorts:
  nhanes:
    patients: {path: nhanes_codes/patients.csv.gz, id: seqn, age: age, sex: sex}
    events:
      - {path: nhanes_codes/diagnoses.csv.gz, id: seqn, code: icd10, system: icd10cm}
      - {path: nhanes_codes/drugs.csv.gz, id: seqn, code: drug, system: drug_name}

analyses:
  status: {method: guided_tree, cohort: nhanes, group: status, max_leaves: 16}
