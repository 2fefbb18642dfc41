import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from data_prep.multiwoz import download, prepare
from tod.errors import UserError


@pytest.fixture
def fetched(convlab, tmp_path, monkeypatch):
    """Serves the made-up release on the loopback interface in place of the real host; lists the requests."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path[1:])

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=convlab)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        blobs = {name: download.blob_id((convlab / name).read_bytes()) for name in download.BLOBS}
        monkeypatch.setattr(download, "BLOBS", blobs)
        monkeypatch.setenv(download.MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield paths
        server.shutdown()


def test_blob_ids_are_gits():
    assert download.blob_id(b"") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
    assert download.blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_each_file_is_fetched_once_with_progress(fetched, convlab, tmp_path, capsys):
    prepare(tmp_path / "en", language="en")
    assert not any(path.startswith("multiwoz_zh") for path in fetched)
    assert "multiwoz/train.json.zip: 100%" in capsys.readouterr().err
    corpus = prepare(tmp_path / "zh")
    assert fetched == list(download.BLOBS)
    assert corpus.fingerprint("train") == prepare(tmp_path / "local", convlab).fingerprint("train")


def test_a_damaged_cache_file_is_fetched_again(fetched):
    (download.download("en") / "multiwoz/val.json.zip").write_bytes(b"damaged")
    fetched.clear()
    download.download("en")
    assert fetched == ["multiwoz/val.json.zip"]


@pytest.mark.parametrize(("content", "reason"), [(b"<html>", "checksum is wrong"), (None, "File not found")])
def test_a_failed_download_names_the_offline_way(fetched, convlab, tmp_path, content, reason):
    served = convlab / "multiwoz/val.json.zip"
    served.write_bytes(content) if content else served.unlink()
    with pytest.raises(UserError, match=f"could not download .*val.json.zip .*{reason}.*--source FOLDER"):
        prepare(tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert not list((tmp_path / "cache").rglob("*val.json.zip"))
