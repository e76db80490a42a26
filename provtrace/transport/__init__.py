"""Carries messages: the spool on disk, RabbitMQ, and HTTP to a provtrace server."""
