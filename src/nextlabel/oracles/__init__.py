"""Oracles that are paid by the call: a language model as judge."""
