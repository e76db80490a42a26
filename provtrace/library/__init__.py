"""The library: one method for each question and change."""
