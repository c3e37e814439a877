# Febrile children at their first visit (Tuan et al. 2015, PLoS NTD 9(4) e0003638).
# snakemake --cores 2 --configfile config/examples/dengue_tuan2015.yaml --config data_folder=FOLDER
seed: 1

cohorts:
  children:
    patients: {path: dengue_tuan2015/children.xls, id: StudyNo, age: Age, sex: Sex}
    # The file has 1 for yes and 2 for no.
    flags:
      dengue: {where: "Lab_Confirmed_Dengue == 1"}
      vomits: {where: "Vomiting == 1"}
      abdominal_pain: {where: "Abdo == 1"}
      mucosal_bleeding: {where: "Muco == 1"}
      skin_bleeding: {where: "Skin == 1"}

analyses:
  fever:
    method: latent_map
    cohort: children
    features: {Age: first, Weight: mean, Temp: max, PLT: min, HCT: max}
    phenotypes: [dengue, vomits, abdominal_pain, mucosal_bleeding, skin_bleeding, Rash]
    categories:
      dengue with warning signs: dengue and (vomits or abdominal_pain or mucosal_bleeding)
      dengue without them: dengue and not (vomits or abdominal_pain or mucosal_bleeding)
      other fever: none of the others
    variables: [WBC, NEUCount, LYMCount, ALB, AST, ALT]
