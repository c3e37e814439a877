# Synthetic people in OMOP CDM 5.4 (OHDSI, Apache-2.0).
# snakemake --cores 2 --configfile config/examples/omop_synthea.yaml --config data_folder=FOLDER
# With 28 people it shows the layout; its results mean little.
cohorts:
  synthea: {omop: omop_synthea}

analyses:
  people:
    method: stable_clusters
    cohort: synthea
    n_neighbors: 5
    min_dist: 0.1
    folds: 2
    k: {min: 2, max: 3}
