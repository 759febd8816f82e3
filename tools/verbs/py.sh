# py [ARGS]                                  run Python with the client installed
need_python
exec python "$@"
