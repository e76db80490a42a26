"""Takes batches from the broker, the spool or syslog, commits each, and then acknowledges it."""
