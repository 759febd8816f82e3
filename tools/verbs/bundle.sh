# bundle [--python X.Y] [--without A,B]      archive everything for a machine with only a driver and Python
compile release
need_python
exec python -m tools.bundle "$@"
