# The MIMIC-IV-ED demo (PhysioNet, ODbL): several visits a person, and both ICD versions.
# snakemake --cores 2 --configfile config/examples/mimic4_ed_demo.yaml --config data_folder=FOLDER
# With 222 visits it shows the layout; its results mean little.
cohorts:
  emergency:
    patients:
      path: mimic4_ed_demo/edstays.csv
      id: stay_id
      person: subject_id
      sex: gender
      ignore: hadm_id
      join:
        path: mimic4_ed_demo/triage.csv
        id: stay_id
        ignore: subject_id
        missing: {pain: [Critical, UA, ett, o, unable, uta, 13]}
    events:
      path: mimic4_ed_demo/diagnosis.csv
      id: stay_id
      code: icd_code
      system_column: icd_version
      grouper: ccs
    measurements:
      path: mimic4_ed_demo/vitalsign.csv
      id: stay_id
      time: charttime
      rename: {heartrate: stay_heartrate, sbp: stay_sbp}  # triage has these names too
      only: stay_*
    flags:
      admitted: {where: "disposition == 'ADMITTED'"}

analyses:
  visits:
    method: stable_clusters
    cohort: emergency
    exclude: [acuity]
    outcomes: [admitted]
    max_codes: 10
    n_neighbors: 15
    min_dist: 0.1
    k: {min: 2, max: 4}
