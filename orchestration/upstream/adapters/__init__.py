"""The outside world, one adapter for each port. They are wired together in `upstream.workspace`."""
