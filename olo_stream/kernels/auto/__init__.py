"""The default learner: standardised inputs, ten linear members, and a mixture of them."""
