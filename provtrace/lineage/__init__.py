"""The questions, each written once, over any store."""
