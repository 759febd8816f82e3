# format [PATH...]                           lay out C, CUDA and Python files
need_clang_tools
need_python
exec python -m tools.lint --fix "$@"
