# Configures and builds the C and CUDA code, each flavour in a folder of its own.

build_folder() {
    if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}

# configure release|asan|tsan|fuzz
configure() {
    local folder options=(-DCMAKE_PREFIX_PATH="$conda_prefix")
    folder=$(build_folder "$1")
    case $1 in
    release) options+=(-DSPIKED_CUDA="${SPIKED_CUDA:-auto}" -DSPIKED_CUDA_ARCHS="${SPIKED_CUDA_ARCHS:-}") ;;
    asan) options+=(-DSPIKED_CUDA=OFF -DSPIKED_SANITIZE=address,undefined) ;;
    tsan) options+=(-DSPIKED_CUDA=OFF -DSPIKED_SANITIZE=thread) ;;
    fuzz) options+=(-DSPIKED_CUDA=OFF -DSPIKED_SANITIZE=address,undefined -DSPIKED_FUZZ=ON -DCMAKE_C_COMPILER=clang) ;;
    esac
    if have ccache; then
        export CCACHE_DIR=${CCACHE_DIR:-$deps/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
        options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache)
    fi
    [[ -d $conda_prefix && -f $folder/dev-options && $(<"$folder/dev-options") == "${options[*]}" ]] && return
    need_native
    [[ $1 != fuzz ]] || need_libfuzzer
    cmake -S "$root" -B "$folder" -G Ninja --log-level=NOTICE -Wno-dev --no-warn-unused-cli "${options[@]}" >&2 ||
        return
    echo "${options[*]}" >"$folder/dev-options"
}

# compile FLAVOUR [TARGET...]
compile() {
    configure "$1" || return
    cmake --build "$(build_folder "$1")" -j "$jobs" -- "${@:2}" >&2
}
