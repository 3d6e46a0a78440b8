"""fairconn through its workflows and its Python API: `python embedded.py NAME FOLDER ...`."""

import sys
import time
from pathlib import Path

from peers import _study


def stream(folder):
    """The one pass alone."""
    from fairconn.atlases import load_layer
    from fairconn.io.images import open_bold
    from fairconn.io.layouts import find_scans
    from fairconn.study.participant.choice import Choice
    from fairconn.study.participant.extraction import extract

    load_layer(str(folder / "atlas.nii.gz"))  # as the command has, before any work starts
    image = find_scans(folder, "01")[0].images[0]
    start = time.perf_counter()
    extract(Choice(image), open_bold(image.files), [str(folder / "atlas.nii.gz")], [], 0.5)
    print("only", time.perf_counter() - start)


def connectome_workflow(folder):
    from fairconn.pipelines.stages import init_connectome_wf

    workflow = init_connectome_wf(atlases=str(folder / "atlas.nii.gz"))
    workflow.inputs.inputnode.bold_files = next(folder.rglob("*preproc_bold.nii.gz"))
    workflow.inputs.inputnode.confounds_files = next(folder.rglob("*confounds_timeseries.tsv"))
    workflow.run()


def group_workflow(folder, n_targets):
    from fairconn.pipelines.group import init_group_wf

    targets = [f"score{number + 1:02}" for number in range(int(n_targets))]
    settings = {
        "connectomes": folder / "connectomes.npz",
        "confounds": ["age", "sex", "motion"],
        "families": "family",
    }
    init_group_wf(folder, "out", targets=targets, permutations=0, **settings).run()


def python_api(folder, n_targets):
    from fairconn.models import cross_predict

    edges, targets, confounds, _ = _study(folder, n_targets)
    cross_predict(edges, targets, confounds[:, 1:], permutations=0).accuracy.to_csv("accuracy.csv")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
