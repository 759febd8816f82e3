"""Downloads come from a server on loopback that these tests start; the live address is never used."""

import functools
import gzip
import http.server
import json
import threading

import pytest

from spiked import fetching
from spiked.__main__ import main

# As `git hash-object` gives them.
FILES = {
    "Connectivity_783.parquet": (b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"),
    "Completeness_783.csv": (b"", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"),
}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder, requests = tmp_path / "served", []
    folder.mkdir()
    for name, (content, _) in FILES.items():
        (folder / name).write_bytes(content)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append(self.path)
            super().do_GET()

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        server.folder, server.requests = folder, requests
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(fetching, "_ADDRESS", server.url)
        monkeypatch.setattr(fetching, "_BLOB_IDS", {name: blob for name, (_, blob) in FILES.items()})
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_files_are_downloaded_once(mirror, tmp_path):
    files = fetching.fetch()
    assert files.edges.read_bytes() == b"hello\n"
    assert files.neurons == tmp_path / "cache/spiked/shiu-783/Completeness_783.csv"
    assert fetching.fetch() == files
    assert len(mirror.requests) == 2


def test_a_damaged_copy_is_set_aside_and_downloaded_again(mirror):
    fetching.fetch().edges.write_bytes(b"hell")
    edges = fetching.fetch().edges
    assert edges.read_bytes() == b"hello\n"
    assert edges.with_name(edges.name + ".damaged").read_bytes() == b"hell"


def test_a_wrong_download_is_not_kept(mirror, tmp_path):
    (mirror.folder / "Connectivity_783.parquet").write_bytes(b"<html>")
    with pytest.raises(fetching.FetchError, match="Connectivity_783.parquet has the checksum.*not ce0136"):
        fetching.fetch(tmp_path / "mine")
    assert not list((tmp_path / "mine").iterdir())


def test_the_command(mirror, tmp_path, capsys):
    assert main(["fetch", "--url", mirror.url, "--folder", str(tmp_path), "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["edges"] == str(tmp_path / "Connectivity_783.parquet")
    assert "CC BY-NC" in output.err
    assert main(["fetch", "--url", mirror.url + "elsewhere"]) == 1
    assert "404" in capsys.readouterr().err


def test_the_published_list_has_the_checksum_that_fetch_expects(data, write):
    published = write(gzip.decompress((data / "samples/Completeness_783.csv.gz").read_bytes()))
    assert fetching._blob_id(published) == fetching._BLOB_IDS["Completeness_783.csv"]
