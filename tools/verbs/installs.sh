# installs [PYTEST ARGS]                     install each package away from the checkout, and use it
compile release spiked spikectl
need_python
# The wheel is the same but for the cards that it has code for, and each of those takes long to compile.
export SPIKED_DEPS=$deps SPIKED_CUDA_ARCHS=${SPIKED_CUDA_ARCHS:-90-real}
cd "$root"
exec python -m pytest -q -n 2 --dist loadgroup --timeout 1200 tests/packaging/installs "$@"
