# package [deb|wheel|client]...              make those packages, or all three, in dist/

package_deb() {
    have dpkg-shlibdeps && have file || fail "please install dpkg-dev and file"
    compile release spiked spikectl
    (cd "$(build_folder release)" && cpack -B packages && mv packages/*.deb "$root/dist")
}
package_wheel() { SPIKED_DEPS=$deps uv build --wheel --python "$venv" --out-dir "$root/dist" "$root"; }
package_client() { SPIKED_DAEMON=0 package_wheel; }

kinds=("$@")
(($#)) || kinds=(deb wheel client)
for kind in "${kinds[@]}"; do
    declare -F "package_$kind" >/dev/null || fail "unknown package '$kind': see ./dev help"
done
need_python
mkdir -p "$root/dist"
for kind in "${kinds[@]}"; do
    "package_$kind" >&2
done
ls "$root"/dist/spiked[-_][0-9]*
