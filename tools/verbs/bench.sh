# bench [NAME...] [--list]                   measure speed and memory, as a table and as JSON
compile release
need_python
exec python -m tests.bench "$@"
