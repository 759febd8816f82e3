# Provides C libraries and build programs: the system's where new enough, otherwise conda-forge's.

# conda-forge package | Debian package | header | test that the header is new enough
native_libraries=(
    "nng>=1.9,<2|libnng-dev (1.9 or later)|nng/nng.h|NNG_MAJOR_VERSION == 1 && NNG_MINOR_VERSION >= 9"
    "openssl>=3|libssl-dev (3.0 or later)|openssl/opensslv.h|OPENSSL_VERSION_MAJOR >= 3"
    "libuv|libuv1-dev|uv.h|UV_VERSION_HEX >= 0x012c00"
    "mpfr|libmpfr-dev|mpfr.h|MPFR_VERSION_MAJOR >= 4"
    "libsodium|libsodium-dev|sodium.h|SODIUM_LIBRARY_VERSION_MAJOR >= 10"
    "xxhash|libxxhash-dev|xxhash.h|XXH_VERSION_NUMBER >= 800"
    "jansson|libjansson-dev|jansson.h|JANSSON_VERSION_HEX >= 0x020d00"
    "libconfig|libconfig-dev (1.7 or later)|libconfig.h|LIBCONFIG_VER_MAJOR == 1 && LIBCONFIG_VER_MINOR >= 7"
    "cmocka|libcmocka-dev|cmocka.h|1"
    "protobuf-c|libprotobuf-c-dev|protobuf-c/protobuf-c.h|PROTOBUF_C_VERSION_NUMBER >= 1004000"
)
missing_conda=()
missing_debian=()

lacks() {
    missing_conda+=("$1")
    missing_debian+=("$2")
}

install_missing() {
    ((${#missing_conda[@]})) || return 0
    local installer action=create
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "please install micromamba, or these packages (Debian's names): ${missing_debian[*]}"
    say "installing from conda-forge into $conda_prefix: ${missing_conda[*]}"
    [[ -d $conda_prefix/conda-meta ]] && action=install
    flock "$deps/lock" "$installer" "$action" -q -y -p "$conda_prefix" --override-channels -c conda-forge \
        "${missing_conda[@]}" >&2 ||
        fail "conda-forge failed; please install these packages (Debian's names): ${missing_debian[*]}"
    missing_conda=()
    missing_debian=()
    hash -r
}

header_passes() {
    printf '#include <%s>\n#if !(%s)\n#error too old\n#endif\n' "$1" "$2" |
        "${CC:-cc}" -E -I"$conda_prefix/include" - >/dev/null 2>&1
}

# Succeeds if the first number that `$1 --version` prints is at least $2.
version_at_least() {
    have "$1" || return 1
    local version
    version=$("$1" --version | grep -Eo -m1 '[0-9]+(\.[0-9]+)+')
    printf '%s\n' "$2" "$version" | sort -CV
}

need_protoc() {
    have protoc-gen-c && version_at_least protoc 3.20 || lacks protobuf-c "protobuf-c-compiler protobuf-compiler"
    install_missing
}

need_native() {
    have "${CC:-cc}" || fail "please install a C compiler (Debian: build-essential)"
    local row conda debian header new_enough
    for row in "${native_libraries[@]}"; do
        IFS='|' read -r conda debian header new_enough <<<"$row"
        header_passes "$header" "$new_enough" || lacks "$conda" "$debian"
    done
    version_at_least cmake 3.22 || lacks cmake "cmake (3.22 or later)"
    have ninja || lacks ninja ninja-build
    install_missing
    need_protoc
}

need_clang_tools() {
    have clang-format && have clang-tidy || lacks clang-tools "clang-format clang-tidy"
    install_missing
}

# conda-forge has no Chromium, so only root can be given one. Without it, the viewer's browser tests skip.
need_chromium() {
    have chromium && return
    if ((EUID == 0)) && have apt-get; then
        say "installing Debian's chromium"
        apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
    else
        say "to test the viewer's page, please install Chromium (Debian: chromium)"
    fi >/dev/null
}

need_libfuzzer() {
    have clang && echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
        clang -x c -fsanitize=fuzzer,address -o /dev/null - 2>/dev/null || {
        lacks clang clang
        lacks compiler-rt libclang-rt-dev
    }
    install_missing
}
