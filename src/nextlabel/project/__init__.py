"""The ledger, and the stored rows that it speaks of."""
