cohorts:
  region:
    simulate: {kind: population, rows: 12000}
analyses:
  mortality:
    method: comorbidity_risk
    cohort: region
    diseases: [diabetes, kidney_disease, heart_failure, copd]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
      own_admission: "admitted_{disease}"
    measures: {smoker: [1], sbp: [100, 140]}
    age_bands: [55, 75]
    folds: 5
