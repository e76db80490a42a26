"""Watches which files a job really reads and writes, so that none has to be declared."""
