"""A lab's own Nipype pipeline, from preprocessed images to a fairness report.

    python bids_examples/lab_pipeline.py out/lab [Linear | MultiProc]

The lab's first node scores a composite, fairconn's two levels do the rest, and the lab's last node keeps the gaps.
"""

import gc
import os
import sys
from pathlib import Path

# Nipype spreads the work over processes, so each gets one BLAS thread. This must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from fairconn.pipelines.group import init_group_wf
from fairconn.pipelines.participant import init_participant_wf

# After fairconn, which turns Nipype's version check off.
from nipype import Function, Node, Workflow  # isort: skip

DATA = Path(__file__).resolve().parent / "simulated"


def score_composite(participants_file):
    """Add the lab's own score to the table of participants."""
    from pathlib import Path

    import pandas as pd

    people = pd.read_csv(participants_file, sep="\t")
    people["composite"] = (people["signal"] + people["local"]) / 2
    phenotypes = Path("phenotypes.csv").resolve()
    people.to_csv(phenotypes, index=False)
    return str(phenotypes)


def keep_gaps(analysis_dir, out_file):
    """Copy the gaps in accuracy into the lab's own table."""
    import pandas as pd

    fairness = pd.read_csv(f"{analysis_dir}/fairness.tsv", sep="\t")
    gaps = fairness.loc[fairness["metric"] == "pcod", ["target", "adjusted_gap", "ci_low", "ci_high", "q"]]
    gaps.to_csv(out_file, index=False)
    return out_file


def init_lab_wf(out_dir):
    """Wire the lab's two nodes around fairconn's two levels."""
    score = Node(Function(["participants_file"], ["phenotypes"], score_composite), "score_composite", overwrite=True)
    score.inputs.participants_file = str(DATA / "participants.tsv")

    participants = init_participant_wf(DATA, out_dir / "fairconn", atlases=DATA / "atlas-Simulated_dseg.nii.gz")
    group = init_group_wf(
        DATA,
        targets=["composite", "gap"],
        confounds=["age", "mean_fd"],
        families="family",
        repeats=3,
        compare=[("group", "B", "A")],
        match_on=["age"],
    )

    # Nipype would see the same folder name each time, and so would not notice new results in it.
    keep = Node(Function(["analysis_dir", "out_file"], ["out_file"], keep_gaps), "keep_gaps", overwrite=True)
    keep.inputs.out_file = str(out_dir / "gaps.csv")

    workflow = Workflow("lab_wf", base_dir=out_dir)
    workflow.config["execution"]["poll_sleep_duration"] = 0.02
    workflow.connect([
        (score, group, [("phenotypes", "inputnode.phenotypes")]),
        (participants, group, [("outputnode.output_dir", "inputnode.output_dir")]),
        (group, keep, [("outputnode.analysis_dir", "analysis_dir")]),
    ])  # fmt: skip
    return workflow


if __name__ == "__main__":
    plugin = sys.argv[2] if len(sys.argv) > 2 else "Linear"
    # MultiProc collects garbage before each node, which would otherwise walk through every imported module.
    gc.freeze()
    init_lab_wf(Path(sys.argv[1]).resolve()).run(plugin)
