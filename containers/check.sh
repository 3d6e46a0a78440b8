#!/usr/bin/env bash
# Test install.sh without a container: install outside the checkout, then run the demo with no network, no home,
# read-only input, a clean environment and another user. Needs root, and a PYTHON that any user can read.
#
#   check.sh wheel|git
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
# The interpreter itself, since a version manager's shim may lie in a private home.
python=${PYTHON:-$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')}
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT

git clone --quiet "$checkout" "$scratch/clone"
source="git+file://$scratch/clone"
if [ "$1" = wheel ]; then
    "$python" -m venv "$scratch/builder"
    "$scratch/builder/bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch/dist" "$scratch/clone"
    source=$(echo "$scratch"/dist/*.whl)
fi

# A local server stands in for the atlases' hosts, with a simulated volume. The demo does not read it.
mirrored=templateflow/tpl-MNI152NLin6Asym/tpl-MNI152NLin6Asym_res-02_atlas-HCP_dseg.nii.gz
install -D "$checkout/bids_examples/simulated/atlas-Simulated_dseg.nii.gz" "$scratch/mirror/$mirrored"
port=$("$python" -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])')
"$python" -m http.server --bind 127.0.0.1 --directory "$scratch/mirror" "$port" >/dev/null 2>&1 &
PYTHON=$python TEMPLATEFLOW_HOME=$scratch/none FAIRCONN_MIRROR=http://127.0.0.1:$port \
    sh "$checkout/containers/install.sh" "$source" "$scratch/prefix" --atlases Sub19 --spaces MNI152NLin6Asym

"$scratch/prefix/bin/fairconn-simulate" "$scratch/input" --people 400
install -d -o nobody "$scratch/results"
confined() {
    unshare --net setpriv --reuid nobody --regid nogroup --clear-groups \
        env -i -C / HOME=/nonexistent "PATH=$scratch/prefix/bin:/usr/bin:/bin" "$@"
}
confined cat "$scratch/prefix/atlases/$mirrored" | cmp - "$scratch/mirror/$mirrored"
confined bash "$scratch/clone/bids_examples/demo.sh" "$scratch/input" "$scratch/results/out" | tee "$scratch/log"
grep -q "errors in gap are .* larger for group B" "$scratch/log"
echo "The demo ran confined, from a $1 install on $("$python" --version)."
