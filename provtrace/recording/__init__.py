"""What a job uses: the wrapper and the Python recorder. It loads no store, no server and no pydantic."""
