# conformance [SUITE...] [--quick] [--list]  run other projects' own tests and examples on spiked
compile release spiked
need_python
exec python -m tests.conformance --packages "$deps/conformance" "$@"
