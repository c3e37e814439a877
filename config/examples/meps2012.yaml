# Subtypes among the people of MEPS 2012, from one table of conditions.
# snakemake --cores 2 --configfile config/examples/meps2012.yaml --config data_folder=DATA
cohorts:
  meps:
    events:
      - {path: meps2012/conditions_2012.csv.gz, id: DUPERSID, code: ICD9CODX, system: icd9cm}

analyses:
  subtypes: {method: code_clusters, cohort: meps}
