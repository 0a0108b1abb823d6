"""First-order linear learners, on the features as sent."""
