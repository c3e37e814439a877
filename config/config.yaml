# The demo: all five methods on small simulated cohorts, with reduced grids.
# README.md in this folder says how to use your own data.
seed: 1

cohorts:
  chronic:
    simulate: {kind: chronic, rows: 30000}
  emergency:
    simulate: {kind: emergency, rows: 80000, columns: 100}
  febrile:
    simulate: {kind: febrile, rows: 4000}
  region:
    simulate: {kind: population, rows: 100000}

analyses:
  subtypes:
    method: code_clusters
    cohort: chronic
    group: status
    classes: [healthy, hypertension, diabetes, both]
    truth: true_subtype
    noise_level: [10, 100]
    latent_size: [10, 20]
    k: {min: 2, max: 10}

  status:
    method: guided_tree
    cohort: chronic
    group: status
    classes: [healthy, hypertension, diabetes, both, both_plus]
    max_leaves: 16

  chest_pain:
    method: stable_clusters
    cohort: emergency
    where: "cc_chestpain >= 1"
    exclude: [esi]
    outcomes: [disposition]
    truth: true_phenotype
    n_neighbors: [15, 150]
    k: {min: 2, max: 10}

  fever:
    method: latent_map
    cohort: febrile
    features: {age: first, weight: mean, temp: max, plt: min, hct: max}
    phenotypes: [shock, dengue]
    categories:
      A: shock or ascites or pleural_effusion or significant_bleeding
      B: vomiting or abdominal_pain or mucosal_bleeding
      C: none of the others
    variables: [alt, pulse]
    layers: [[], [3], [5], [5, 4]]
    learning_rate: [0.005, 0.001]
    epochs: [10, 30, 50, 100]
    batch_size: 32

  mortality:
    method: comorbidity_risk
    cohort: region
    diseases: [anaemia, cirrhosis, copd, heart_failure, diabetes, kidney_disease, stroke, dementia]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
    measures: {smoker: [1], sbp: [100, 140], hba1c: [7.1], creatinine: [1.51], hdl: [45]}
