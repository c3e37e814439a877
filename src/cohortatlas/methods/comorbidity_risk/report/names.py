"""Labels that the tables and the figures share."""

OURS = "comorbidity groups"
"""In tables, the model that combines the groups and is scored. Figures call it IN_FIGURES."""
IN_FIGURES = "smooth model"
LOGISTIC = "logistic regression"
BOOSTING = "gradient boosting"
TREAT_ALL = "treat everyone"
EVERYONE = "all"
MISSING = "not known"
INTERVAL, CURVE, LOG_CURVE, YES_NO = "interval", "curve", "log curve", "yes/no"
HELD_OUT = [f"held_out_{name}" for name in ("n", "events", "rate", "rate_low", "rate_high")]
