#!/bin/sh
# Usage: install.sh SOURCE TARGET. Installs streamborn, and compiles its kernels into NUMBA_CACHE_DIR.
set -eu
source=$1 target=$2

python=$(command -v python)  # before the new one, which has no pip, is first on the path
"$python" -m venv --without-pip "$target"
"$python" -m pip --python "$target/bin/python" install --quiet --no-cache-dir "$source"

cd "$(mktemp -d)"
printf 'text,label\nplain words,a\ndéjà vu,b\n' > sample.csv
for type in born hybrid; do
    "$target/bin/streamborn" learn sample.csv --type $type --model $type
    "$target/bin/streamborn" predict sample.csv --model $type
    "$target/bin/streamborn" inspect $type
done > /dev/null
