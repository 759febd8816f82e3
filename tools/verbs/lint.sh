# lint [PATH...]                             check with clang-format, clang-tidy, ruff and mypy
need_clang_tools
need_python
compile release spiked_proto
exec python -m tools.lint --jobs "$jobs" "$@"
