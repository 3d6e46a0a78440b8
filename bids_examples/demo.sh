#!/usr/bin/env bash
# The main job, on a cohort from fairconn-simulate: demo.sh COHORT OUTPUT
set -euo pipefail

run() {
    echo "\$ $*"
    "$@"
}

run fairconn "$1" "$2" participant --atlases "$1/atlas-Simulated_dseg.nii.gz"
run fairconn "$1" "$2" group --targets signal gap noise --confounds age sex mean_fd --families family \
    --compare group B A
