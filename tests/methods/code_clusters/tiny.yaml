cohorts:
  coded:
    simulate: {kind: chronic, rows: 3000}
analyses:
  subtypes:
    method: code_clusters
    cohort: coded
    group: status
    classes: [healthy, hypertension, diabetes]
    truth: true_subtype
    noise: salt_and_pepper
    noise_level: 10
    latent_size: 5
    max_codes: 200
    map_sample: 200
    repeats: 1
    k: {min: 2, max: 4}
