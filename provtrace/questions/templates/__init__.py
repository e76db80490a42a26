"""Questions about workflows and templates."""
