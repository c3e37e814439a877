"""What both clustering methods need: agreement, stability, and the test for any clusters."""
