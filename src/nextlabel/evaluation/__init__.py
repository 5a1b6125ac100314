"""The audit, certificates and every figure."""
