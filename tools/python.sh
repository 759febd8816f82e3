# Provides Python: a virtual environment of dependencies only, with this checkout's package on the path.

# Installs everything that pyproject.toml names, unless that was done already.
install_python_packages() {
    local stamp=$venv/installed-$(cksum <"$root/pyproject.toml" | cut -d' ' -f1)
    [[ -f $stamp ]] && return
    say "installing Python packages into $venv"
    (
        flock 9
        if [[ ! -x $venv/bin/pip ]]; then
            version_at_least python3 3.10 || fail "please install Python 3.10 or later"
            python3 -m venv "$venv" || fail "please install Python's venv module (Debian: python3-venv)"
        fi
        [[ -x $venv/bin/uv ]] || "$venv/bin/pip" install -q uv
        cd "$root"
        # A checkout's daemon uses the toolkit's NVRTC.
        echo nvidia-cuda-nvrtc >"$venv/excluded.txt"
        "$venv/bin/uv" pip install -q --python "$venv" -r pyproject.toml --all-extras --group dev \
            --excludes "$venv/excluded.txt"
        touch "$stamp"
    ) 9>"$deps/lock" >&2
}

generate_python_protocol() {
    local package=$root/client/python/spiked/v1 schemas=("$root"/proto/spiked/v1/*.proto)
    [[ -f $package/__init__.py && -z $(find "$root/proto" -newer "$package/__init__.py") ]] && return
    need_protoc
    rm -rf "$package"
    mkdir -p "$package"
    protoc -I "$root/proto" --python_out="$root/client/python" --pyi_out="$root/client/python" "${schemas[@]}"
    touch "$package/__init__.py"
}

need_python() {
    install_python_packages
    generate_python_protocol
    export PYTHONPATH=$root/client/python:$root${PYTHONPATH:+:$PYTHONPATH}
    # Tests start Python many times, and pandas alone takes seconds to compile.
    unset PYTHONDONTWRITEBYTECODE
    export PYTHONPYCACHEPREFIX=$deps/pycache
    export PATH=$SPIKED_BIN:$venv/bin:$PATH
}
