# soak SECONDS                               kill a busy daemon at random moments; fail on any loss
compile release spiked
need_python
exec python -m tests.soak "$@"
