# fuzz [SECONDS]                             fuzz requests, stored files and statements with libFuzzer
compile fuzz fuzz_request fuzz_stored fuzz_statements
need_python
SPIKED_BIN=$(build_folder fuzz)/bin exec python -m tests.fuzz "$@"
