#!/bin/sh
# Install fairconn with pinned dependencies, and fill its atlas cache. Both container recipes call this.
#
#   install.sh SOURCE PREFIX [arguments of fairconn-fetch]
#
# SOURCE is anything that pip installs: a checkout, a wheel or a git URL.
set -eu
source=$1
prefix=$2
shift 2

"${PYTHON:-python3}" -m venv "$prefix"
"$prefix/bin/pip" install --quiet --no-cache-dir --constraint "$(dirname "$0")/constraints.txt" "$source"
FAIRCONN_CACHE="$prefix/atlases" "$prefix/bin/fairconn-fetch" "$@"
# A container runs as somebody else, whatever the builder's umask was.
chmod -R a+rX "$prefix"
