# package                                    make a .deb and a Python wheel in dist/
have dpkg-shlibdeps && have file || fail "please install dpkg-dev and file"
compile release
need_python
(cd "$(build_folder release)" && cpack -B packages && mkdir -p "$root/dist" && mv packages/*.deb "$root/dist")
uv build -q --wheel --python "$venv" --out-dir "$root/dist" "$root"
ls "$root"/dist/*.{deb,whl}
