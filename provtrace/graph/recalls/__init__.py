"""Works out what recalls affect."""
