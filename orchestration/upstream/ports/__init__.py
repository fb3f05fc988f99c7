"""What Upstream asks of the outside world. Adapters implement these protocols."""
