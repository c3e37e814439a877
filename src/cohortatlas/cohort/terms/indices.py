"""The Charlson and Elixhauser conditions, and their scores.

The codes are those of Quan et al. 2005 (Medical Care 43:1130), for enhanced ICD-9-CM and ICD-10.
The weights are those of Charlson et al. 1987, Quan et al. 2011 and van Walraven et al. 2009.
"""

from typing import Any

_HEART_FAILURE = (
    "398.91 402.01 402.11 402.91 404.01 404.03 404.11 404.13 404.91 404.93 425.4-425.9 428",
    "I09.9 I11.0 I13.0 I13.2 I25.5 I42.0 I42.5-I42.9 I43 I50 P29.0",
)
_PERIPHERAL_VASCULAR = (
    "093.0 437.3 440 441 443.1-443.9 447.1 557.1 557.9 V43.4",
    "I70 I71 I73.1 I73.8 I73.9 I77.1 I79.0 I79.2 K55.1 K55.8 K55.9 Z95.8 Z95.9",
)
_PULMONARY = (
    "416.8 416.9 490-505 506.4 508.1 508.8",
    "I27.8 I27.9 J40-J47 J60-J67 J68.4 J70.1 J70.3",
)
_PARALYSIS = (
    "334.1 342 343 344.0-344.6 344.9",
    "G04.1 G11.4 G80.1 G80.2 G81 G82 G83.0-G83.4 G83.9",
)
# In the US edition, C4A and C7A would lie inside the published ranges C45-C58 and C77-C80.
_METASTASIS = ("196-199", "C77-C79 C80")
_AIDS = ("042-044", "B20-B22 B24")
_KIDNEY_FAILURE = (
    "403.01 403.11 403.91 404.02 404.03 404.12 404.13 404.92 404.93 585 586 588.0 V42.0 V45.1 V56",
    "I12.0 I13.1 N18 N19 N25.0 Z49.0-Z49.2 Z94.0 Z99.2",
)
_HEPATITIS = "070.22 070.23 070.32 070.33 070.44 070.54 070.6 070.9"
_LIVER = f"{_HEPATITIS} 570 571 573.3 573.4 573.8 573.9 V42.7"
_SOLID_TUMOURS = ("140-172 174-195", "C00-C26 C30-C34 C37-C41 C43 C45-C49 C50-C58 C60-C76 C97")


def _diabetes(details: str) -> str:
    return " ".join(f"E{kind}.{detail}" for kind in range(10, 15) for detail in details)


# Each condition's ICD-9 codes, its ICD-10 codes, and its weight in each score.
_CHARLSON: dict[str, tuple[Any, ...]] = {
    "myocardial_infarction": ("410 412", "I21 I22 I25.2", 1, 0),
    "heart_failure": (*_HEART_FAILURE, 1, 2),
    "peripheral_vascular": (*_PERIPHERAL_VASCULAR, 1, 0),
    "cerebrovascular": ("362.34 430-438", "G45 G46 H34.0 I60-I69", 1, 0),
    "dementia": ("290 294.1 331.2", "F00-F03 F05.1 G30 G31.1", 1, 2),
    "chronic_pulmonary": (*_PULMONARY, 1, 1),
    "rheumatic": (
        "446.5 710.0-710.4 714.0-714.2 714.8 725",
        "M05 M06 M31.5 M32-M34 M35.1 M35.3 M36.0",
        1,
        1,
    ),
    "peptic_ulcer": ("531-534", "K25-K28", 1, 0),
    "mild_liver": (
        _LIVER,
        "B18 K70.0-K70.3 K70.9 K71.3-K71.5 K71.7 K73 K74 K76.0 K76.2-K76.4 K76.8 K76.9 Z94.4",
        1,
        2,
    ),
    "diabetes": ("250.0-250.3 250.8 250.9", _diabetes("01689"), 1, 0),
    "complicated_diabetes": ("250.4-250.7", _diabetes("23457"), 2, 1),
    "paralysis": (*_PARALYSIS, 2, 2),
    "renal": (
        f"{_KIDNEY_FAILURE[0]} 582 583.0-583.7",
        f"{_KIDNEY_FAILURE[1]} N03.2-N03.7 N05.2-N05.7",
        2,
        1,
    ),
    "cancer": (
        f"{_SOLID_TUMOURS[0]} 200-208 238.6",
        f"{_SOLID_TUMOURS[1]} C81-C85 C88 C90-C96",
        2,
        2,
    ),
    "severe_liver": (
        "456.0-456.2 572.2-572.8",
        "I85.0 I85.9 I86.4 I98.2 K70.4 K71.1 K72.1 K72.9 K76.5-K76.7",
        3,
        4,
    ),
    "metastasis": (*_METASTASIS, 6, 6),
    "aids": (*_AIDS, 6, 2),
}
_ELIXHAUSER: dict[str, tuple[Any, ...]] = {
    "heart_failure": (*_HEART_FAILURE, 7),
    "arrhythmia": (
        "426.0 426.10 426.12 426.13 426.7 426.9 427.0-427.4 427.6-427.9 785.0 996.01 996.04 V45.0 "
        "V53.3",
        "I44.1-I44.3 I45.6 I45.9 I47-I49 R00.0 R00.1 R00.8 T82.1 Z45.0 Z95.0",
        5,
    ),
    "valvular": (
        "093.2 394-397 424 746.3-746.6 V42.2 V43.3",
        "A52.0 I05-I08 I09.1 I09.8 I34-I39 Q23.0-Q23.3 Z95.2-Z95.4",
        -1,
    ),
    "pulmonary_circulation": ("415.0 415.1 416 417.0 417.8 417.9", "I26 I27 I28.0 I28.8 I28.9", 4),
    "peripheral_vascular": (*_PERIPHERAL_VASCULAR, 2),
    "hypertension": ("401", "I10", 0),
    "complicated_hypertension": ("402-405", "I11-I13 I15", 0),
    "paralysis": (*_PARALYSIS, 7),
    "other_neurological": (
        "331.9 332.0 332.1 333.4 333.5 333.92 334 335 336.2 340 341 345 348.1 348.3 780.3 784.3",
        "G10-G13 G20-G22 G25.4 G25.5 G31.2 G31.8 G31.9 G32 G35-G37 G40 G41 G93.1 G93.4 R47.0 R56",
        6,
    ),
    "chronic_pulmonary": (*_PULMONARY, 3),
    "diabetes": ("250.0-250.3", _diabetes("019"), 0),
    "complicated_diabetes": ("250.4-250.9", _diabetes("2345678"), 0),
    "hypothyroidism": ("240.9 243 244 246.1 246.8", "E00-E03 E89.0", 0),
    "renal_failure": (*_KIDNEY_FAILURE, 5),
    "liver": (
        f"{_LIVER} 456.0-456.2 572.2-572.8",
        "B18 I85 I86.4 I98.2 K70 K71.1 K71.3-K71.5 K71.7 K72-K74 K76.0 K76.2-K76.9 Z94.4",
        11,
    ),
    "peptic_ulcer": (
        "531.7 531.9 532.7 532.9 533.7 533.9 534.7 534.9",
        "K25.7 K25.9 K26.7 K26.9 K27.7 K27.9 K28.7 K28.9",
        0,
    ),
    "aids": (*_AIDS, 0),
    "lymphoma": ("200-202 203.0 238.6", "C81-C85 C88 C90.0 C90.2 C96", 9),
    "metastasis": (*_METASTASIS, 12),
    "solid_tumour": (*_SOLID_TUMOURS, 4),
    "rheumatic": (
        "446 701.0 710.0-710.4 710.8 710.9 711.2 714 719.3 720 725 728.5 728.89 729.30",
        "L94.0 L94.1 L94.3 M05 M06 M08 M12.0 M12.3 M30 M31.0-M31.3 M32-M35 M45 M46.1 M46.8 M46.9",
        0,
    ),
    "coagulopathy": ("286 287.1 287.3-287.5", "D65-D68 D69.1 D69.3-D69.6", 3),
    "obesity": ("278.0", "E66", -4),
    "weight_loss": ("260-263 783.2 799.4", "E40-E46 R63.4 R64", 6),
    "fluid_electrolyte": ("253.6 276", "E22.2 E86 E87", 5),
    "blood_loss_anaemia": ("280.0", "D50.0", -2),
    "deficiency_anaemia": ("280.1-280.9 281", "D50.8 D50.9 D51-D53", -2),
    "alcohol": (
        "265.2 291.1-291.3 291.5-291.9 303.0 303.9 305.0 357.5 425.5 535.3 571.0-571.3 980 V11.3",
        "E52 F10 G62.1 I42.6 K29.2 K70.0 K70.3 K70.9 T51 Z50.2 Z71.4 Z72.1",
        0,
    ),
    "drugs": ("292 304 305.2-305.9 V65.42", "F11-F16 F18 F19 Z71.5 Z72.2", -7),
    "psychosis": (
        "293.8 295 296.04 296.14 296.44 296.54 297 298",
        "F20 F22-F25 F28 F29 F30.2 F31.2 F31.5",
        0,
    ),
    "depression": (
        "296.2 296.3 296.5 300.4 309 311",
        "F20.4 F31.3-F31.5 F32 F33 F34.1 F41.2 F43.2",
        -3,
    ),
}
# In a score, the milder form of a disease does not count beside the graver one.
_GRAVER = {
    "mild_liver": "severe_liver",
    "diabetes": "complicated_diabetes",
    "cancer": "metastasis",
    "solid_tumour": "metastasis",
}


def _flags(index: str, conditions: dict[str, tuple[Any, ...]], scores: list[str]) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    points: list[dict[str, int]] = [{} for _ in scores]
    for name, (ninth, tenth, *weights) in conditions.items():
        flags[f"{index}_{name}"] = {"codes": {"icd9cm": ninth.split(), "icd10cm": tenth.split()}}
        unless = f" and not {index}_{_GRAVER[name]}" if name in _GRAVER else ""
        for own, weight in zip(points, weights, strict=True):
            own |= {f"{index}_{name}{unless}": weight} if weight else {}
    return flags | {name: {"score": own} for name, own in zip(scores, points, strict=True)}


CHARLSON = _flags("charlson", _CHARLSON, ["charlson_score", "charlson_score_2011"])
ELIXHAUSER = _flags("elixhauser", _ELIXHAUSER, ["elixhauser_score"])
