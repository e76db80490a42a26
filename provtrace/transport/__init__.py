"""How messages travel: the spool on disk, and RabbitMQ."""
