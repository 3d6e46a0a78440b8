"""An option of the participant level works, or it is refused by name."""

import pytest

from tests.study.participant.small_study import SmallStudy, results


@pytest.fixture
def small(tmp_path):
    return SmallStudy(tmp_path, people=["01"], scan_names=["task-rest"])


@pytest.mark.parametrize(
    ("flags", "refused"),
    [
        ("--partial-ridge 1", "--partial-ridge"),
        ("--preset wu-fix --lower-bpf 0.01", "--lower-bpf"),
        ("--disable-bandpass-filter --upper-bpf 0.1", "--upper-bpf"),
        ("--denoise-order sequential --bpf-order 4", "--bpf-order"),
        ("--fd-thresh 0 --dvars-thresh 0 --censor-after 3", "--censor-after"),
        ("--hcp-variant fix", "--hcp-variant"),
        ("--reports-only --overwrite", "--overwrite"),
        ("--reports-only --write-dense", "--write-dense"),
        ("--reports-only --task-id rest", "--task-id"),
    ],
)
def test_an_option_without_effect_is_refused(small, flags, refused):
    assert f"{refused} has no effect" in small.process(*flags.split(), code=64)
    assert not small.out.exists()


def test_an_option_that_one_of_the_presets_uses_is_taken(small):
    printed = small.process("--preset", "wu-fix", "li-abcd", "--lower-bpf", 0.01)
    assert "2 of 2 mean connectomes made" in printed


def test_reports_only_takes_the_settings_of_the_results_and_no_others(small):
    small.process("--fd-thresh", 0.25)
    before = results(small.out)
    (small.out / "sub-01.html").unlink()

    assert "fd_thresh was 0.25 and is now 0.2" in small.process("--reports-only", "--fd-thresh", 0.2, code=64)
    assert "denoise_order was" in small.process("--reports-only", "--preset", "li-abcd", code=64)
    assert "holds no results for" in small.process("--reports-only", "--atlases", small.atlas_b, code=64)
    assert "Redrew 1 reports" in small.process("--reports-only", "--fd-thresh", 0.25)
    assert results(small.out) == before
