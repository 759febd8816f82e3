# demo [EDGES] [--view]                      stimulate a fly-sized network, or your own connectome
compile release spiked
need_python
exec python -m tools.demo "$@"
