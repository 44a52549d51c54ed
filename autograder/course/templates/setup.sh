#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image.
set -euo pipefail
source_dir=$(cd "$(dirname "$0")" && pwd)
venv=${TRPO_LAB_VENV:-/opt/trpo-lab}

python=/usr/bin/python3
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    python=/usr/bin/python3.11 # Ubuntu 22.04's own is 3.10
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq "$(basename "$python")-venv" libseccomp2

"$python" -m venv "$venv"
# The CPU build of torch. Set TORCH_INDEX to nothing where pip's own index serves it.
index=${TORCH_INDEX-https://download.pytorch.org/whl/cpu}
"$venv/bin/pip" install -q ${index:+--extra-index-url "$index"} -r "$source_dir/requirements.txt"
