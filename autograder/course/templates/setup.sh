#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image.
set -euo pipefail
source_dir=$(cd "$(dirname "$0")" && pwd)
venv=${TRPO_LAB_VENV:-/opt/trpo-lab}

# The image's own Python. Ubuntu 22.04's python3.11 is a release candidate, on which torch fails.
python=${TRPO_LAB_PYTHON:-/usr/bin/python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "The grader needs Python 3.10 or newer. Choose Ubuntu 22.04 or later as the base image." >&2
    exit 1
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq python3-venv libseccomp2

"$python" -m venv "$venv"
# The CPU build of torch. Set TORCH_INDEX to nothing where pip's own index serves it.
index=${TORCH_INDEX-https://download.pytorch.org/whl/cpu}
"$venv/bin/pip" install -q ${index:+--extra-index-url "$index"} -r "$source_dir/requirements.txt"

# If the grader cannot start, fail now, while an instructor is watching.
cd "$source_dir"
"$venv/bin/python" -c 'import torch._dynamo, autograder.course.gradescope'
