# The demo: all five methods on small simulated cohorts. To use your own data, see README.md here.
seed: 1

cohorts:
  chronic:
    simulate: {kind: chronic, rows: 30000}
  emergency:
    simulate: {kind: emergency, rows: 80000, columns: 100}
  febrile:
    simulate: {kind: febrile, rows: 4000}
  region:
    simulate: {kind: population, rows: 150000}

analyses:
  chest_pain:
    method: stable_clusters
    cohort: emergency
    where: "cc_chestpain >= 1"
    exclude: [esi]
    outcomes: [disposition]
    truth: true_phenotype
    n_neighbors: [15, 150]
    k: {min: 2, max: 10}
