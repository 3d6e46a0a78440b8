"""Every setting and preset, declared once."""
