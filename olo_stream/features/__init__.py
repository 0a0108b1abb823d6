"""From records as users write them to sparse rows that belong to no learner."""
