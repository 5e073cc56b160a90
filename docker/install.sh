#!/bin/sh
# Usage: install.sh SOURCE TARGET [EXTRA,EXTRA]
# Installs streamborn, and compiles its kernels into NUMBA_CACHE_DIR.
set -eu
source=$1 target=$2 extras=${3-aws,schemas}

python=$(command -v python)  # before the new one, which has no pip, is first on the path
"$python" -m venv --without-pip "$target"
"$python" -m pip --python "$target/bin/python" install --quiet --no-cache-dir "$source${extras:+[$extras]}"

cd "$(mktemp -d)"
printf 'text,label\nplain words,a\ndéjà vu,b\n' > sample.csv
printf 'source = { type = "file", path = "sample.csv" }\nstate = { path = "state" }\n' > job.toml
"$target/bin/streamborn" run job.toml > /dev/null  # a job compiles every kernel
