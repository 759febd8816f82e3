# fuzz [SECONDS]                             fuzz request handling and stored files with libFuzzer
compile fuzz fuzz_request fuzz_stored
need_python
SPIKED_BIN=$(build_folder fuzz)/bin exec python -m tests.fuzz "$@"
