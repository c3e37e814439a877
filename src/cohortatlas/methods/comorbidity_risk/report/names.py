"""Labels that the tables and the figures share."""

OURS = "comorbidity groups"
LOGISTIC = "logistic regression"
BOOSTING = "gradient boosting"
TREAT_ALL = "treat everyone"
EVERYONE = "all"
MISSING = "not known"
