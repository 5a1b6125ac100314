"""The steps of the loop that `Learner` drives: fit, ask, and consult an oracle."""
