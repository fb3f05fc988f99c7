"""What an asset reaches and how much that matters: priority, blast radius, release decisions. Pure."""
