"""Disease combinations that go with a worse outcome, and one calibrated risk for each patient."""
