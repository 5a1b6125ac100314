"""The default model: kernel regressions and a forest, blended by their held-out scores."""
