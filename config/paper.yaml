# The five studies at the papers' sizes and full grids, on simulated cohorts.
seed: 1

cohorts:
  chronic: {simulate: {kind: chronic}}                 # 65,174 coded patients
  emergency: {simulate: {kind: emergency}}             # 560,486 visits x 972 columns
  benchmark: {simulate: {kind: benchmark, seed: 12}}   # 100,000 rows x 100 features
  febrile: {simulate: {kind: febrile}}                 # 12,884 children
  region: {simulate: {kind: population}}               # 3,799,885 people

analyses:
  # Chushig-Muzo et al.: two case studies.
  subtypes_case_1: &subtypes
    method: code_clusters
    cohort: chronic
    group: status
    classes: [healthy, hypertension, diabetes]
    truth: true_subtype
    max_codes: 2263
    hidden_size: [0, 100]
  subtypes_case_2:
    <<: *subtypes
    classes: [healthy, hypertension, diabetes, both]

  # Soguero-Ruiz et al.: five scenarios.
  tree_1: &tree
    method: guided_tree
    cohort: chronic
    group: status
    classes: [hypertension, both, both_plus]
  tree_2: {<<: *tree, classes: [healthy, hypertension, both, both_plus]}
  tree_3: {<<: *tree, classes: [diabetes, both, both_plus]}
  tree_4: {<<: *tree, classes: [healthy, diabetes, both, both_plus]}
  tree_5: {<<: *tree, classes: [healthy, hypertension, diabetes, both, both_plus]}

  # Hurley et al.: the synthetic benchmark, and every complaint above 3% of visits.
  benchmark:
    method: stable_clusters
    cohort: benchmark
    truth: true_cluster
  complaints:
    method: stable_clusters
    cohort: emergency
    subsets: {columns: "cc_*", exclude: cc_other, min_share: 0.03}
    exclude: [esi]
    outcomes: [disposition]
    truth: true_phenotype

  # Hernandez et al.
  fever:
    method: latent_map
    cohort: febrile
    features: {age: first, weight: mean, temp: max, plt: min, hct: max}
    fence: {plt: 1.5}
    log: []
    limit: null
    impute: false
    carry_forward: 0
    rule: paper
    phenotypes: [shock, dengue, vomiting, abdominal_pain, mucosal_bleeding, skin_bleeding, ascites]
    categories:
      A: shock or ascites or pleural_effusion or significant_bleeding or alt > 1000
      B: vomiting or abdominal_pain or mucosal_bleeding or ascites or pleural_effusion
      C: none of the others
    variables: [alt, pulse]

  # Navarro-Cerdán et al.
  comorbidity:
    method: comorbidity_risk
    cohort: region
    diseases:
      [anaemia, anxiety, asthma, atrial_fibrillation, cardiomyopathy, cirrhosis, copd,
       kidney_disease, dementia, diabetes, dyslipidaemia, hypertension, heart_failure,
       hypothyroidism, fatty_liver, osteoarthritis, stroke, vascular_dementia, thromboembolism]
    outcomes:
      death: {event: died, time: followup_months, horizon: 60}
      admission: {event: admitted}
      own_admission: {event: "admitted_{disease}"}
    measures:
      smoker: [1]
      sbp: [100, 140]
      dbp: [80, 90]
      glucose: [126]
      hba1c: [7.1]
      creatinine: [1.51]
      ldl: [101]
      hdl: [45]
