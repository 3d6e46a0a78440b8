"""The commands: flags and a study file become settings, and settings become one workflow."""
