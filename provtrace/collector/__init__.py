"""Sources -> batches -> ingest -> acknowledge."""
