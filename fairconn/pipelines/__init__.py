"""Nipype workflow factories. They only wire."""

import fairconn.interfaces  # noqa: F401  (turns Nipype's version check off before Nipype loads)
