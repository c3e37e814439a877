# Death within five years among NHANES adults (CDC/NCHS, with linked mortality).
#   snakemake --cores 2 --configfile config/examples/nhanes_mortality.yaml --config data_folder=FOLDER
seed: 1
cohorts:
  nhanes:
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
analyses:
  mortality:
    method: comorbidity_risk
    cohort: nhanes
    diseases:
      [hypertension, dyslipidaemia, diabetes, asthma, anaemia, arthritis, heart_failure,
       coronary_disease, heart_attack, stroke, emphysema, chronic_bronchitis, liver_disease,
       thyroid_disease, kidney_disease, cancer]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
    measures:  # the paper's levels; one starts at each cut
      smoker: [1]
      sbp: [100, 140]
      dbp: [80, 90]
      glucose: [126]
      hba1c: [7.1]
      creatinine: [1.51]
      ldl: [101]
      hdl: [45]
