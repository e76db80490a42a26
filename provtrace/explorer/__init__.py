"""The explorer: pages rendered on the server, with links that are all relative, so any path prefix works."""
