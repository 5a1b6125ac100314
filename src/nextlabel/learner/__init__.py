"""The loop, and `Learner`, its public face."""
