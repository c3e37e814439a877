# Subtypes among NHANES 2013-18 adults, from their prescriptions and the reasons given for them.
# snakemake --cores 2 --configfile config/examples/nhanes_codes_subtypes.yaml --config data_folder=DATA
cohorts:
  nhanes:
    patients: {path: nhanes_codes/patients.csv.gz, id: seqn, age: age, sex: sex}
    events:
      - {path: nhanes_codes/diagnoses.csv.gz, id: seqn, code: icd10, system: icd10cm}
      - {path: nhanes_codes/drugs.csv.gz, id: seqn, code: drug, system: drug_name}

analyses:
  subtypes: {method: code_clusters, cohort: nhanes, group: status}
