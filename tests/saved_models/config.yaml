# The smallest useful model of each kind, for regenerate.py. Analyses are named after their methods.
cohorts:
  chronic:
    simulate: {kind: chronic, rows: 1000}
  emergency:
    simulate: {kind: emergency, rows: 200, columns: 80}
  febrile:
    simulate: {kind: febrile, rows: 400}
  region:
    simulate: {kind: population, rows: 4000}

analyses:
  code_clusters:
    method: code_clusters
    cohort: chronic
    group: status
    classes: [healthy, hypertension, diabetes]
    noise: salt_and_pepper
    noise_level: 10
    latent_size: 5
    max_codes: 100
    map_sample: 100
    repeats: 1
    k: 3
  comorbidity_risk:
    method: comorbidity_risk
    cohort: region
    diseases: [diabetes, kidney_disease, heart_failure]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
    measures: {smoker: [1], sbp: [100, 140]}
    age_bands: [55]
    folds: 2
  guided_tree: {method: guided_tree, cohort: chronic, group: status, max_leaves: 5}
  latent_map:
    method: latent_map
    cohort: febrile
    features: {age: first, weight: mean, temp: max, plt: min, hct: max}
    phenotypes: [shock]
    layers: [[3]]
    learning_rate: 0.01
    epochs: 20
    batch_size: 32
    baselines: []
  stable_clusters:
    method: stable_clusters
    cohort: emergency
    features: [age, sex, insurance, arrival, heart_rate, sbp, spo2, hypertension, dementia]
    outcomes: [disposition]
    n_neighbors: 15
    min_dist: 0.1
    k: {min: 2, max: 3}
    folds: 2
