"""From the patients, events and measurements tables to the parts of a cohort."""
