cohorts:
  chronic_for_tree:
    simulate: {kind: chronic, rows: 4000}
analyses:
  status:
    method: guided_tree
    cohort: chronic_for_tree
    group: status
    max_leaves: 4
    test_draws: 5
    resamples: 3
