"""The 19 chronic diseases of Navarro-Cerdán et al., in both ICD versions.

The paper names the diseases without their codes. These lists are model-labelled, and no clinician
has reviewed them. Each ICD-10 list serves both the US edition and WHO's, so it has codes of either.

They differ from Quan's lists in indices.py:

- dementia adds Alzheimer's in ICD-9, and frontotemporal, Lewy body and unspecified dementia.
- diabetes adds secondary diabetes, and hypertension adds resistant hypertension.
- kidney_disease adds all hypertensive kidney disease to renal failure, and omits glomerulonephritis.
- heart_failure adds I09.81, and omits cardiomyopathy, I09.9 and P29.0.
- hypothyroidism, stroke, copd, asthma, cirrhosis, fatty_liver and atrial_fibrillation are narrower.
"""

_STEMS = {
    "anaemia": ("280-285", "D50-D53 D55-D64"),
    "anxiety": ("300.0 300.2", "F40 F41"),
    "asthma": ("493", "J45 J46"),
    "atrial_fibrillation": ("427.3", "I48"),
    "cardiomyopathy": ("425", "I42 I43"),
    "cirrhosis": ("571.2 571.5 571.6", "K70.3 K71.7 K74.3-K74.6"),
    "copd": ("491 492 496", "J41-J44"),
    "kidney_disease": (
        "403 404 585 586 588.0 V42.0 V45.1 V56",
        "I12 I13 N18 N19 N25.0 Z49 Z94.0 Z99.2",
    ),
    "dementia": (
        "290 294.1 294.2 331.0 331.1 331.2 331.82",
        "F00-F03 F05.1 G30 G31.0 G31.1 G31.83",
    ),
    "diabetes": ("249 250", "E08-E14"),
    "dyslipidaemia": ("272.0-272.5 272.8 272.9", "E78.0-E78.6 E78.8 E78.9"),
    "hypertension": ("401-405", "I10-I13 I15 I1A"),
    "heart_failure": (
        "398.91 402.01 402.11 402.91 404.01 404.03 404.11 404.13 404.91 404.93 428",
        "I09.81 I11.0 I13.0 I13.2 I50",
    ),
    "hypothyroidism": ("243 244", "E00 E01.8 E02 E03 E89.0"),
    "fatty_liver": ("571.8", "K75.81 K76.0"),
    "osteoarthritis": ("715", "M15-M19"),
    "stroke": (
        "430 431 433.01 433.11 433.21 433.31 433.81 433.91 434.01 434.11 434.91 436 438",
        "I60 I61 I63 I64 I69",
    ),
    "vascular_dementia": ("290.4", "F01"),
    "thromboembolism": ("415.1 416.2 451.1 453", "I26 I27.82 I80.1 I80.2 I82"),
}
CHRONIC_DISEASES = {
    name: {"icd9cm": ninth.split(), "icd10cm": tenth.split()}
    for name, (ninth, tenth) in _STEMS.items()
}
