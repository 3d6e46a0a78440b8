"""From frames to connectomes, on arrays alone."""
