# Emergency visits at Yale (Hong, Haimovich and Taylor 2018, PLoS ONE 13(7) e0201016): clusters
# within each chief complaint that makes up at least 3% of visits.
cohorts:
  yale:
    patients: {path: yale_ed/visits.csv.gz, id: patient_id, age: age, sex: gender}

analyses:
  complaints:
    method: stable_clusters
    cohort: yale
    subsets: {columns: "cc_*", exclude: cc_other, min_share: 0.03}
    exclude: [esi]
    outcomes: [disposition]
