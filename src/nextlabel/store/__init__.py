"""Where a learner's rows and ledger live: in memory, or in a project folder."""
