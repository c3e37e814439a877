"""The clinicians' app: server-rendered pages over the saved models of a results folder."""
