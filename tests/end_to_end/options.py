"""Keeping track of which options have a test of what they do."""

from fairconn.settings.declare import declarations


def covers(*flags):
    """Mark a test as one that asserts what these options do."""

    def mark(test):
        test.covered_flags = flags
        return test

    return mark


def untested_flags(groups, namespace):
    """The flags of these groups of settings that no test in a module's namespace covers."""
    flags = {declared.flag for group in groups for declared in declarations(group)}
    for name, test in namespace.items():
        if name.startswith("test_"):
            flags -= set(getattr(test, "covered_flags", ()))
    return flags
