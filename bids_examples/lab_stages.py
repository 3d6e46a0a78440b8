"""fairconn's four stages for one run, between two of a lab's own nodes, with no BIDS tree.

python bids_examples/lab_stages.py out/stages
"""

import sys
from pathlib import Path

from fairconn.pipelines.stages import init_censor_wf, init_connect_wf, init_denoise_wf, init_parcellate_wf
from fairconn.settings.participant import Censoring, Parcels

# After fairconn, which turns Nipype's version check off.
from nipype import Function, Node, Workflow  # isort: skip

DATA = Path(__file__).resolve().parent / "simulated"


def find_files(folder):
    from pathlib import Path

    bold = next(Path(folder).glob("*_bold.nii.gz"))
    confounds = next(Path(folder).glob("*_timeseries.tsv"))
    return str(bold), str(confounds)


def save_strengths(matrix_files, out_file):
    import pandas as pd

    matrix = pd.read_csv(matrix_files[0], sep="\t", index_col="Node")
    (matrix.sum() - 1).rename("strength").to_csv(out_file)
    return out_file


def init_lab_wf(out_dir):
    find = Node(Function(["folder"], ["bold", "confounds"], find_files), "find")
    find.inputs.folder = str(DATA / "sub-001" / "func")
    save = Node(Function(["matrix_files", "out_file"], ["out_file"], save_strengths), "save")
    save.inputs.out_file = str(out_dir / "strengths.csv")

    parcellate = init_parcellate_wf(Parcels(atlases=[DATA / "atlas-Simulated_dseg.nii.gz"]))
    censor = init_censor_wf(Censoring(fd_thresh=0.25))
    denoise = init_denoise_wf("18P")
    connect = init_connect_wf()

    def passed(*fields):
        return [(f"outputnode.{field}", f"inputnode.{field}") for field in fields]

    workflow = Workflow("lab_wf", base_dir=out_dir)
    workflow.connect([
        (find, parcellate, [("bold", "inputnode.bold_files"), ("confounds", "inputnode.confounds_files")]),
        (find, censor, [("confounds", "inputnode.confounds_files")]),
        (find, denoise, [("confounds", "inputnode.confounds_files")]),
        (parcellate, censor, passed("signals_file", "repetition_time")),
        (parcellate, denoise, passed("series_files", "signals_file", "repetition_time")),
        (censor, denoise, passed("outliers_file", "motion_file", "dummy_scans", "exclusion")),
        (denoise, connect, passed("timeseries_files")),
        (connect, save, [("outputnode.matrix_files", "matrix_files")]),
    ])  # fmt: skip
    return workflow


if __name__ == "__main__":
    init_lab_wf(Path(sys.argv[1]).resolve()).run()
