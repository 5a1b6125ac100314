"""Work towards a goal: what to ask next, and how much is left."""
