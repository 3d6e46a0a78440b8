"""The recipes of Li et al. 2022 and Wu et al. 2021, as changes to the defaults, by study-file key."""

from typing import Any

# Both papers' recipes for HCP regress without filtering, and keep a participant however short their data.
_HCP = {
    "denoise_order": "sequential",
    "disable_bandpass_filter": True,
    "min_time": 0,
    "hcp_variant": "fix",
}
# Wu et al. censor nothing.
_WU = _HCP | {
    "fd_thresh": 0,
    "dvars_thresh": 0,
    "hcp_registration": "MSMSulc",
}
_NO_REGRESSION = {"nuisance_regressors": "none", "detrend": False}

PRESETS: dict[str, dict[str, Any]] = {
    "li-abcd": {"denoise_order": "sequential", "dvars_thresh": 50, "max_fd": 5},
    "li-hcp": _HCP | {"nuisance_regressors": "cortical_gsr", "fd_thresh": 0.2, "dvars_thresh": 75},
    "wu-minimal": _WU | _NO_REGRESSION | {"hcp_variant": "minimal"},
    "wu-fix": _WU | _NO_REGRESSION,
    "wu-fix-gsr": _WU | {"nuisance_regressors": "cortical_gsr"},
    "wu-fix-wmcsf": _WU | {"nuisance_regressors": "24P_wmcsf"},
}
