# lint [PATH...]                             check with clang-format, clang-tidy, ruff and mypy
need_clang_tools
need_python
compile release spiked_proto
# For the fuzzers, which this build does not compile and so has no flags for.
export C_INCLUDE_PATH=$root/build/generated:$conda_prefix/include
exec python -m tools.lint --jobs "$jobs" "$@"
