"""Settings of the group level."""

GROUPS = ()
