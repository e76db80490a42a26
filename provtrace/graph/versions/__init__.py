"""Works out which version each step read. Nothing of it is stored."""
