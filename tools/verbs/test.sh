# test [STAGE...]                            build and run the stages lint, unit and python, or asan, tsan and fuzz

# What drives the programs from outside, and so is worth repeating under sanitizers.
end_to_end=(tests/e2e tests/daemon tests/cli tests/ops tests/transport)

unit_tests() { ctest --test-dir "$(build_folder "$1")" -j "$jobs" --output-on-failure --no-tests=error; }

# python_tests FLAVOUR [ARGUMENT...]. Tests mostly wait for a daemon, so there are more workers than cores.
python_tests() {
    local workers=$((jobs < 8 ? jobs + 1 : 8))
    SPIKED_BIN=$(build_folder "$1")/bin python -m pytest -q -n "$workers" --dist worksteal "${@:2}"
}

stage_lint() { ./dev lint; }
stage_unit() { compile release && unit_tests release; }
stage_python() { compile release && need_chromium && wait && python_tests release; }
stage_asan() { compile asan && unit_tests asan && python_tests asan "${end_to_end[@]}"; }
stage_tsan() { compile tsan && python_tests tsan -m "not bulky" "${end_to_end[@]}"; }
stage_fuzz() { ./dev fuzz 15; }

stages=("$@")
(($#)) || stages=(lint unit python)
for stage in "${stages[@]}"; do
    declare -F "stage_$stage" >/dev/null || fail "unknown stage '$stage': see ./dev help"
done

cd "$root"
need_python
export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1
# Fills Python's caches once, or each worker would compile every import for itself.
[[ " ${stages[*]} " != *" python "* ]] || python -m pytest --collect-only >/dev/null 2>&1 &
summary=()
result=0
for stage in "${stages[@]}"; do
    say "=== $stage"
    start=$SECONDS
    outcome=ok
    "stage_$stage" || outcome=FAILED result=1
    summary+=("$(printf '%-7s %-7s %4d s' "$stage" $outcome $((SECONDS - start)))")
done
printf '%s\n' "${summary[@]}"
exit $result
