# replay DIR                                 run a case through a real daemon and print its digest
compile release spiked
need_python
exec python -m tests.support.replay "$@"
