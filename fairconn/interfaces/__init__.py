"""Nipype nodes. They only load, call and save."""

import os

# Nipype otherwise asks a server for its latest version, on import or when the first node is built.
os.environ.setdefault("NIPYPE_NO_ET", "1")
