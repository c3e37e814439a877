# All five methods on public data, in one run. README.md in this folder credits the data.
#   snakemake --cores 2 --configfile config/examples/five_methods.yaml --config data_folder=DATA
seed: 1

cohorts:
  prescriptions:
    patients: {path: nhanes_codes/patients.csv.gz, id: seqn, age: age, sex: sex}
    events:
      - {path: nhanes_codes/diagnoses.csv.gz, id: seqn, code: icd10, system: icd10cm}
      - {path: nhanes_codes/drugs.csv.gz, id: seqn, code: drug, system: drug_name}
  adults:
    patients: {path: nhanes_mortality/patients.csv.gz, id: seqn, age: age, sex: sex}
    labels:
      age: {label: Age, unit: years}
      sbp: {label: Systolic pressure, unit: mmHg}
      dbp: {label: Diastolic pressure, unit: mmHg}
      glucose: {label: Glucose, unit: mg/dL}
      hba1c: {label: HbA1c, unit: "%"}
      creatinine: {label: Creatinine, unit: mg/dL}
      ldl: {label: LDL cholesterol, unit: mg/dL}
      hdl: {label: HDL cholesterol, unit: mg/dL}
      followup_months: {label: Follow-up, unit: months}
  emergency:
    patients: {path: yale_ed/visits.csv.gz, id: patient_id, age: age, sex: gender}
  children:
    patients: {path: dengue_tuan2015/children.xls, id: StudyNo, age: Age, sex: Sex}
    flags:
      dengue: {where: "Lab_Confirmed_Dengue == 1"}  # the file has 1 for yes and 2 for no

analyses:
  subtypes: {method: code_clusters, cohort: prescriptions, group: status}

  status: {method: guided_tree, cohort: prescriptions, group: status, max_leaves: 16}

  mortality:
    method: comorbidity_risk
    cohort: adults
    diseases:
      [hypertension, dyslipidaemia, diabetes, asthma, anaemia, arthritis, heart_failure,
       coronary_disease, heart_attack, stroke, emphysema, chronic_bronchitis, liver_disease,
       thyroid_disease, kidney_disease, cancer]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
    measures:
      {smoker: [1], sbp: [100, 140], dbp: [80, 90], glucose: [126], hba1c: [7.1],
       creatinine: [1.51], ldl: [101], hdl: [45]}

  abdominal_pain:
    method: stable_clusters
    cohort: emergency
    where: "cc_abdominalpain >= 1"
    exclude: [esi]
    outcomes: [disposition]

  fever:
    method: latent_map
    cohort: children
    features: {Age: first, Weight: mean, Temp: max, PLT: min, HCT: max}
    phenotypes: [dengue]
