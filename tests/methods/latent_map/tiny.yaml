cohorts:
  febrile:
    simulate: {kind: febrile, rows: 1200}
    flags:
      leakage: {where: "ascites or pleural_effusion"}
analyses:
  fever:
    method: latent_map
    cohort: febrile
    features: {age: first, weight: mean, temp: max, plt: min, hct: max}
    phenotypes: [shock]
    categories: {severe: shock or leakage, mild: none of the others}
    variables: [alt]
    layers: [[], [3]]
    learning_rate: 0.01
    epochs: [5, 20]
    batch_size: 32
    steps: 100
    baselines: []
