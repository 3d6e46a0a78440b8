"""One module for each name in `fairconn.settings.group.MODELS`, holding a `SOLVER`."""
