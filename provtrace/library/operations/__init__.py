"""Served functions that write, or that need a writer. The plain questions are in `questions`."""
