"""Records jobs: the wrapper behind `provtrace run`, and `provtrace.step`. It imports no store."""
