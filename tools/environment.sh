# Sourced by ./dev before a verb: where things are, and the steps that verbs share.
deps=$(realpath -m "${SPIKED_DEPS:-$root/.deps}")
venv=$deps/venv
conda_prefix=$deps/c
jobs=${SPIKED_JOBS:-$(nproc)}
mkdir -p "$deps"

export PATH=$conda_prefix/bin:$PATH
export SPIKED_BIN=${SPIKED_BIN:-$root/build/bin}
if [[ ! -v SPIKED_SHARED && -d $root/../shared/reference ]]; then
    SPIKED_SHARED=$(realpath "$root/../shared")
    export SPIKED_SHARED
fi

say() { echo "dev: $*" >&2; }
fail() {
    say "$@"
    exit 1
}
have() { command -v "$1" >/dev/null; }

source "$root/tools/native.sh"
source "$root/tools/python.sh"
source "$root/tools/compile.sh"
