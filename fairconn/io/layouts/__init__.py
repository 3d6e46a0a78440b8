"""Finding a participant's scans in the folders that fMRIPrep, the HCP pipelines and ABCD-BIDS write."""

from fairconn.io.layouts.discovery import dataset_root, find_scans, list_participants
from fairconn.io.layouts.filters import Filters, passes, read_filters

__all__ = ["Filters", "dataset_root", "find_scans", "list_participants", "passes", "read_filters"]
