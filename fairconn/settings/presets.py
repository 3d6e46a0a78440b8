"""The recipes of Li et al. 2022 and Wu et al. 2021, as changes to the defaults."""

from typing import Any

_UNFILTERED = {"denoise_order": "sequential", "disable_bandpass_filter": True, "min_time": 0}
_WU = _UNFILTERED | {"fd_thresh": 0, "dvars_thresh": 0, "hcp_variant": "fix", "hcp_registration": "MSMSulc"}
_UNTOUCHED = _WU | {"nuisance_regressors": "none", "detrend": False}

PRESETS: dict[str, dict[str, Any]] = {
    "li-abcd": {"denoise_order": "sequential", "max_fd": 5},
    "li-hcp": _UNFILTERED
    | {"nuisance_regressors": "cortical_gsr", "fd_thresh": 0.2, "dvars_thresh": 75, "hcp_variant": "fix"},
    "wu-minimal": _UNTOUCHED | {"hcp_variant": "minimal"},
    "wu-fix": _UNTOUCHED,
    "wu-fix-gsr": _WU | {"nuisance_regressors": "cortical_gsr"},
    "wu-fix-wmcsf": _WU | {"nuisance_regressors": "24P_wmcsf"},
}
