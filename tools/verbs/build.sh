# build [--asan|--tsan|--fuzz] [TARGET...]   build into build/bin and build/lib (or build-asan/ and so on)
flavour=release
if [[ ${1:-} =~ ^--(asan|tsan|fuzz)$ ]]; then
    flavour=${1#--}
    shift
fi
compile "$flavour" "$@"
