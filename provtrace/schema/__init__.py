"""What provenance is: the message, the nodes and their edges, identities, and the merge."""
