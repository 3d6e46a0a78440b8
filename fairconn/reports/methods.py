"""Methods text for the participant level, from the settings that ran, and the papers that any text cites."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairconn.settings.strategies import MOTION, STRATEGIES

_REFERENCES = {
    "Bell and McCaffrey 2002": "Bell RM, McCaffrey DF (2002). Survey Methodology 28:169-181.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). J R Stat Soc B 57:289-300.",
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
_SIGNALS = {
    "global_signal": "the global signal",
    "cortical_signal": "the mean cortical signal",
    "csf": "the CSF mean",
}


def references(paragraphs: Sequence[str]) -> list[str]:
    return [entry for citation, entry in _REFERENCES.items() if any(citation in text for text in paragraphs)]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def describe_recipe(settings: Mapping[str, Any]) -> str:
    sentences = [
        f"Data were processed with fairconn {settings['version']}.",
        *_censoring(settings),
        *_denoising(settings),
    ]
    sentences.append(
        f"Parcels under {settings['min_coverage']:.0%} covered were left out. Connectivity was computed on the kept "
        f"frames and averaged over runs{' and sessions' * settings['combine_sessions']} as Fisher z."
    )
    if settings["min_time"]:
        sentences.append(f"Participants with under {settings['min_time']:g} s kept were excluded.")
    return " ".join(sentences)


def _censoring(settings: Mapping[str, Any]) -> list[str]:
    dummies = settings["dummy_scans"]
    sentences = [
        "Non-steady-state frames were dropped." if dummies == "auto" else f"The first {dummies} frames were dropped."
    ]
    if settings["band_stop_max"]:
        sentences.append(
            f"Motion traces were notch-filtered at {settings['band_stop_min']:g}-{settings['band_stop_max']:g} "
            "breaths a minute."
        )
    source = "Jenkinson et al. 2002" if settings["fd_type"] == "jenkinson" else "Power et al. 2012"
    rules = [f"frame displacement ({source}) over {settings['fd_thresh']:g} mm"] * bool(settings["fd_thresh"])
    rules += [f"{settings['dvars_type']} DVARS over {settings['dvars_thresh']:g}"] * bool(settings["dvars_thresh"])
    if rules:
        sentences.append(
            f"Frames with {' or '.join(rules)} were censored, with {settings['censor_before']} before and "
            f"{settings['censor_after']} after, as were kept stretches under {settings['min_segment']} frames."
        )
    limits = [f"over {settings['max_censored']:.0%} censored"] * bool(rules and settings["max_censored"])
    limits += [f"a displacement of {settings['max_fd']:g} mm"] * bool(settings["max_fd"])
    limits += [f"under {settings['min_dof']:g} degrees of freedom"] * bool(settings["min_dof"])
    return sentences + [f"Runs with {' or '.join(limits)} were excluded."] * bool(limits)


def _denoising(settings: Mapping[str, Any]) -> list[str]:
    strategy = STRATEGIES[settings["nuisance_regressors"]]
    terms = []
    for signals, expansion in zip(
        strategy[:3], ("", " with backward differences", " with differences and squares"), strict=True
    ):
        names = ["six motion parameters"] * (MOTION[0] in signals)
        names += [_SIGNALS.get(name, "the white-matter mean") for name in signals if name not in MOTION]
        terms += [in_words(names) + expansion] * bool(names)
    terms += [f"{strategy.compcor} white-matter and {strategy.compcor} CSF aCompCor components with cosines"] * bool(
        strategy.compcor
    )
    terms += [*settings["extra_regressors"], *["a linear trend"] * settings["detrend"]]
    sentences = [f"Regressed out on the kept frames: {'; '.join(terms)}." if terms else "Nothing was regressed out."]
    low, high = settings["lower_bpf"], settings["upper_bpf"]
    if settings["disable_bandpass_filter"] or not (low or high):
        return [*sentences, "The series were not filtered."]
    band = f"{low:g}-{high:g} Hz" if high else f"over {low:g} Hz"
    if settings["denoise_order"] == "sequential":
        return [
            *sentences,
            f"Censored frames were then filled by Lomb-Scargle interpolation, and a DFT filter kept {band}.",
        ]
    return [
        "In parcel series and regressors alike, censored frames were filled by cubic spline and a Butterworth filter "
        f"of order {settings['bpf_order']} kept {band}, forward and back.",
        *sentences,
    ]
