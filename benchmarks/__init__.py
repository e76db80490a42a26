"""Each benchmark measures provtrace beside a bare baseline, in one run. See docs/performance.md."""
