# Daily platelet counts and viraemia in dengue (Vuong et al. 2024, eLife 92606).
# snakemake --cores 2 --configfile config/examples/dengue_vuong2024.yaml --config data_folder=FOLDER
seed: 1

cohorts:
  dengue:
    measurements:
      - path: dengue_vuong2024/Longitudinal viremia and platelet 22May2024.csv
        id: Code
        time: DOI

analyses:
  course:
    method: latent_map
    cohort: dengue
    features: {Age: first, PLT: min, vir: max}
    log: [Age, vir]
    phenotypes: [Leakage, Severe_dengue]
    variables: [Enrol_DOI, Serology]
    # To forecast from the third day of illness:
    # as_of: 3
    # onset: {Leakage: doi_leakage, Severe_dengue: doi_severe}
