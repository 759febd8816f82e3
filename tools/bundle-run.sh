#!/usr/bin/env bash
# Usage: ./run VERB [ARGS]    Runs this bundle in place; it installs and compiles nothing.
#
#   test [PYTEST ARGS]    the unit tests, then the Python tests (with arguments, only those)
#   unit [COMMAND...]     the unit tests, each under COMMAND if given (compute-sanitizer, say)
#   bench [NAME...]       speed and memory, as a table and as JSON
#   replay DIR            a case through a real daemon
#   soak SECONDS          kill a busy daemon at random moments
#   demo [EDGES]          stimulate a fly-sized network
#   py [ARGS]             Python with the client
#
# SPIKED_TEST_BACKEND is cuda where there is an NVIDIA driver. SPIKED_SHARED names the reference data.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")
python=${PYTHON:-python3}

export SPIKED_BIN=$root/build/bin
export PATH=$SPIKED_BIN:$PATH
export LD_LIBRARY_PATH=$root/build/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$root/client/python:$root:$root/site${PYTHONPATH:+:$PYTHONPATH}
export PYTHONUNBUFFERED=1
if [[ -z ${SPIKED_TEST_BACKEND:-} ]] && nvidia-smi -L >/dev/null 2>&1; then
    export SPIKED_TEST_BACKEND=cuda
fi

unit_tests() {
    local program status result=0
    for program in "$SPIKED_BIN"/test_*; do
        status=0
        "$@" "$program" || status=$?
        case $status in
        0) echo "passed: ${program##*/}" ;;
        77) echo "skipped: ${program##*/}" ;;
        *) echo "FAILED: ${program##*/}" && result=1 ;;
        esac
    done
    return $result
}

verb=${1:-help}
shift || true
case $verb in
test)
    result=0
    (($#)) || unit_tests || result=1
    (cd "$root" && "$python" -m pytest "$@") || result=1
    exit $result
    ;;
unit) unit_tests "$@" ;;
bench) exec "$python" -m tests.bench "$@" ;;
replay) exec "$python" -m tests.support.replay "$@" ;;
soak) exec "$python" -m tests.soak "$@" ;;
demo) exec "$python" -m tools.demo "$@" ;;
py) exec "$python" "$@" ;;
*)
    sed -n '2,/^set/s/^# \?//p' "$0"
    [[ $verb =~ ^(help|-h|--help)$ ]] || exit 2
    ;;
esac
