# The MIMIC-III demo (PhysioNet, ODbL): ICD-9 without dots, and drug names.
# snakemake --cores 2 --configfile config/examples/mimic3_demo.yaml --config data_folder=FOLDER
# With 100 patients it shows the layout; its results mean little.
cohorts:
  icu:
    patients: {path: mimic3_demo/PATIENTS.csv.gz, id: subject_id, sex: gender, ignore: row_id}
    events:
      - {path: mimic3_demo/DIAGNOSES_ICD.csv.gz, id: subject_id, code: icd9_code, system: icd9cm}
      - {path: mimic3_demo/PRESCRIPTIONS.csv.gz, id: subject_id, code: drug, system: drug_name}
    chronic_diseases: true

analyses:
  subtypes:
    method: code_clusters
    cohort: icu
    noise: zero_masking
    noise_level: 10
    latent_size: 5
    k: {min: 2, max: 4}
