# The smallest useful model of each kind, for regenerate.py. Analyses are named after their methods.
cohorts:
  chronic:
    simulate: {kind: chronic, rows: 1000}
  emergency:
    simulate: {kind: emergency, rows: 200, columns: 80}
  febrile:
    simulate: {kind: febrile, rows: 400}

analyses:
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
