"""The calculator and the dashboard of comorbidity_risk."""
