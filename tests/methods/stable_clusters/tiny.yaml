cohorts:
  emergency:
    simulate: {kind: emergency, rows: 30000, columns: 80}
analyses:
  chest_pain:
    method: stable_clusters
    cohort: emergency
    where: "cc_chestpain >= 1"
    exclude: [esi]
    outcomes: [disposition]
    truth: true_phenotype
    n_neighbors: [15]
    min_dist: [0.1]
    k: {min: 2, max: 3}
    folds: 2
