"""Messages -> facts -> merge -> store. Nothing else writes to a store."""
