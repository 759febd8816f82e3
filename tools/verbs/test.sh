# test                                       build, lint and run all tests
compile release
need_clang_tools
need_python
python -m tools.lint --jobs "$jobs"
