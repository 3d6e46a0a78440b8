"""Methods text for the participant level, from the settings that ran, and the papers that any text cites."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fairconn.reports.wording import in_words
from fairconn.settings.participant import DVARS_OVER_MEDIAN, DVARS_SDS
from fairconn.settings.strategies import MOTION, STRATEGIES, Strategy

_REFERENCES = {
    "Bell and McCaffrey 2002": "Bell RM, McCaffrey DF (2002). Survey Methodology 28:169-181.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). J R Stat Soc B 57:289-300.",
    "Freedman and Lane 1983": "Freedman D, Lane D (1983). J Bus Econ Stat 1:292-298.",
    "Haufe et al. 2014": "Haufe S, et al. (2014). NeuroImage 87:96-110.",
    "Jenkinson et al. 2002": "Jenkinson M, et al. (2002). NeuroImage 17:825-841.",
    "Li et al. 2022": "Li J, et al. (2022). Science Advances 8:eabj1812.",
    "Nadeau and Bengio 2003": "Nadeau C, Bengio Y (2003). Machine Learning 52:239-281.",
    "Power et al. 2012": "Power JD, et al. (2012). NeuroImage 59:2142-2154.",
    "Schaefer et al. 2018": "Schaefer A, et al. (2018). Cerebral Cortex 28:3095-3114.",
    "Shen et al. 2017": "Shen X, et al. (2017). Nature Protocols 12:506-518.",
    "Tian et al. 2020": "Tian Y, et al. (2020). Nature Neuroscience 23:1421-1432.",
    "Winkler et al. 2015": "Winkler AM, et al. (2015). NeuroImage 123:253-268.",
    "Wu et al. 2021": "Wu J, et al. (2021). Cerebral Cortex 31:3732-3751.",
}
_SIGNAL_NAMES = {
    "global_signal": "the global signal",
    "cortical_signal": "the mean cortical signal",
    "white_matter": "the white-matter mean",
    "csf": "the CSF mean",
}
_FD_CITATIONS = {"jenkinson": "Jenkinson et al. 2002", "power": "Power et al. 2012"}


def references(paragraphs: Sequence[str]) -> list[str]:
    """List the full reference of each paper that the paragraphs cite."""
    text = "\n".join(paragraphs)
    return [reference for citation, reference in _REFERENCES.items() if citation in text]


def describe_recipe(settings: Mapping[str, Any]) -> str:
    """Write the paragraph of a methods section that tells how the connectomes were made.

    Parameters
    ----------
    settings : mapping
        A recipe's record as it is stored with the results: the settings by their study-file keys, and ``version``.
    """
    sentences = [
        f"Data were processed with fairconn {settings['version']}.",
        *_censoring(settings),
        *_denoising(settings),
        *_averaging(settings),
    ]
    return " ".join(sentences)


def _censoring(settings: Mapping[str, Any]) -> Iterator[str]:
    if settings["dummy_scans"] == "auto":
        yield "Non-steady-state frames were dropped."
    else:
        yield f"The first {settings['dummy_scans']} frames were dropped."
    if settings["band_stop_max"]:
        band = f"{settings['band_stop_min']:g}-{settings['band_stop_max']:g}"
        yield f"Motion traces were notch-filtered at {band} breaths a minute."

    frame_rules = []
    if settings["fd_thresh"]:
        citation = _FD_CITATIONS[settings["fd_type"]]
        frame_rules.append(f"frame displacement ({citation}) over {settings['fd_thresh']:g} mm")
    if settings["dvars_thresh"] is None:
        limit = f"{DVARS_OVER_MEDIAN:g} times the run's median and {DVARS_SDS:g} robust SDs above it"
        frame_rules.append(f"{settings['dvars_type']} DVARS over both {limit}")
    elif settings["dvars_thresh"]:
        frame_rules.append(f"{settings['dvars_type']} DVARS over {settings['dvars_thresh']:g}")
    if frame_rules:
        yield (
            f"Frames with {' or '.join(frame_rules)} were censored, with {settings['censor_before']} before and "
            f"{settings['censor_after']} after, as were kept stretches under {settings['min_segment']} frames."
        )

    run_rules = []
    if frame_rules and settings["max_censored"]:
        run_rules.append(f"over {settings['max_censored']:.0%} censored")
    if settings["max_fd"]:
        run_rules.append(f"a displacement of {settings['max_fd']:g} mm")
    if settings["min_dof"]:
        run_rules.append(f"under {settings['min_dof']:g} degrees of freedom")
    if settings.get("max_missing_parcels"):  # release 0.1.0 had no such rule
        run_rules.append(f"over {settings['max_missing_parcels']:.0%} of the parcels uncovered")
    if run_rules:
        yield f"Runs with {' or '.join(run_rules)} were excluded."


def _denoising(settings: Mapping[str, Any]) -> list[str]:
    """Tell of the regression and the filter, in the order in which they ran."""
    regression = _regression(settings)
    low = settings["lower_bpf"]
    high = settings["upper_bpf"]
    if settings["disable_bandpass_filter"] or not (low or high):
        return [regression, "The series were not filtered."]

    band = f"{low:g}-{high:g} Hz" if high else f"over {low:g} Hz"
    if settings["denoise_order"] == "sequential":
        filtering = f"Censored frames were then filled by Lomb-Scargle interpolation, and a DFT filter kept {band}."
        return [regression, filtering]
    filtering = (
        "In parcel series and regressors alike, censored frames were filled by cubic spline and a Butterworth filter "
        f"of order {settings['bpf_order']} kept {band}, forward and back."
    )
    return [filtering, regression]


def _regression(settings: Mapping[str, Any]) -> str:
    terms = list(_strategy_terms(STRATEGIES[settings["nuisance_regressors"]]))
    terms.extend(settings["extra_regressors"])
    if settings["detrend"]:
        terms.append("a linear trend")
    if not terms:
        return "Nothing was regressed out."
    return f"Regressed out on the kept frames: {'; '.join(terms)}."


def _strategy_terms(strategy: Strategy) -> Iterator[str]:
    if strategy.plain:
        yield _name_signals(strategy.plain)
    if strategy.differenced:
        yield f"{_name_signals(strategy.differenced)} with backward differences"
    if strategy.squared:
        yield f"{_name_signals(strategy.squared)} with differences and squares"
    if strategy.compcor:
        yield f"{strategy.compcor} white-matter and {strategy.compcor} CSF aCompCor components with cosines"


def _name_signals(signals: Sequence[str]) -> str:
    names = [_SIGNAL_NAMES[signal] for signal in signals if signal not in MOTION]
    if any(signal in MOTION for signal in signals):
        names.insert(0, "six motion parameters")
    return in_words(names)


def _averaging(settings: Mapping[str, Any]) -> Iterator[str]:
    yield f"Parcels under {settings['min_coverage']:.0%} covered were left out."
    averaged = "runs and sessions" if settings["combine_sessions"] else "runs"
    yield f"Connectivity was computed on the kept frames and averaged over {averaged} as Fisher z."
    if settings["min_time"]:
        yield f"Participants with under {settings['min_time']:g} s kept were excluded."
