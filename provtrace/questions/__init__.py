"""The questions, one module each, written once over any store."""
