"""Everything that knows a file format or a file name."""
