# A clinician's first decisions for the simulated `chronic` cohort, after the paper's Figure 10.
# Name this file under `decisions:` in a guided_tree analysis; the guide grows the other nodes.
format_version: 1
decisions:
  - at: []
    split: icd9cm:250  # diabetes
  - at: [not icd9cm:250]
    split: atc:A10BA  # metformin finds the diabetic patients who were not coded
  - at: [icd9cm:250]
    split: atc:N05AL  # antipsychotics
  - at: [icd9cm:250, atc:N05AL]
    stop: true
  - at: [icd9cm:250, not atc:N05AL]
    split: icd9cm:496  # chronic airway obstruction
  - at: [icd9cm:250, not atc:N05AL, icd9cm:496]
    stop: true
