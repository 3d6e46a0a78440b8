"""Every option changes the result."""

import numpy as np
import pytest

from fairconn.settings.declare import declarations
from fairconn.settings.participant import GROUPS
from fairconn.settings.strategies import STRATEGIES
from tests import scans
from tests.helpers import every, one, read_tsv

# The flags of the baseline, and the one that is added to them.
CHANGES = [
    ("", "--repetition-time 1.5"),
    ("", "--preset li-abcd"),
    ("", "--nuisance-regressors 24P"),
    ("", "--dummy-scans 4"),
    ("--fd-thresh 0.19", "--fd-type power"),
    ("", "--fd-thresh 0"),
    ("--dvars-thresh 0", "--dvars-type standardized --dvars-thresh 1.5"),
    ("", "--dvars-thresh 29.5"),
    ("", "--censor-before 3"),
    ("", "--censor-after 0"),
    ("", "--min-segment 60"),
    ("", "--max-censored 0.01"),
    ("", "--max-fd 0.4"),
    ("--band-stop-max 14", "--band-stop-min 10"),
    ("--band-stop-min 10", "--band-stop-max 12"),
    ("", "--extra-regressors rmsd"),
    ("", "--denoise-order sequential"),
    ("", "--no-detrend"),
    ("", "--lower-bpf 0"),
    ("", "--upper-bpf 0"),
    ("", "--bpf-order 4"),
    ("", "--disable-bandpass-filter"),
    ("", "--min-dof 100"),
    ("", "--min-coverage 0.9"),
    ("", "--kinds partial"),
    ("--kinds partial", "--partial-ridge 1"),
    ("", "--min-time 1000"),
]
TESTED_ELSEWHERE = {
    "bids_filter_file",
    "file_format",
    "hcp_variant",
    "hcp_registration",
    "atlases",
    "combine_sessions",
    "write_dense",
    "smoothing",
}


@pytest.mark.parametrize(("baseline", "change"), CHANGES)
def test_option_changes_the_connectome(root, process, baseline, change):
    bold, confounds = scans.make_run()
    bold[tuple(np.argwhere(scans.LABELS == 1)[0])] = 0
    scans.save_run(root, bold, confounds.assign(std_dvars=1 + (np.arange(200) == 90)))
    notch = "--band-stop-min 9 --band-stop-max 14 " * ("band-stop" in baseline)
    before, after = (
        [path.read_text() for path in every(process(*flags.split())[0], "*mean_relmat.tsv")]
        for flags in (notch + baseline, f"{notch}{baseline} {change}")
    )
    assert before and before != after


def test_no_option_is_left_untested():
    changed = {change.split()[0].replace("--no-", "--") for _, change in CHANGES}
    assert {d.name for group in GROUPS for d in declarations(group) if d.flag not in changed} == TESTED_ELSEWHERE


def test_strategies_have_the_regressors_of_their_names(root, process):
    scans.save_run(root, *scans.make_run(n_frames=300))
    sizes = {
        "18P": 18,
        "18P_nogsr": 16,
        "24P": 24,
        "24P_gsr": 25,
        "24P_wmcsf": 28,
        "27P": 27,
        "27P_nogsr": 26,
        "36P": 36,
        "36P_nogsr": 32,
        "gsr": 2,
    }
    out, _ = process("-p", *sizes)
    for name, size in sizes.items():
        design = read_tsv(one(out, f"*desc-{name.replace('_', '')}_design.tsv"))
        assert design.shape[1] == size and ("global_signal" in design) == ("global_signal" in STRATEGIES[name].signals)
