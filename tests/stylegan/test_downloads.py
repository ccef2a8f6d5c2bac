import hashlib
import http.server
import threading

import pytest

from ticl.catalogue import MODELS, find_model
from ticl.catalogue.downloads import UrlFile
from ticl.catalogue.models import Model
from ticl.errors import TiclError

BODY = b"\x80weights" * 1000
SHA256 = hashlib.sha256(BODY).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = b"<html>Sign in</html>" if self.path == "/page" else BODY
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(body) * (2 if self.path == "/cut" else 1)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TICL_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("sha256", ["", SHA256[:8], SHA256])
def test_fetched_once_with_its_licence_shown(server, cli, monkeypatch, sha256):
    file = UrlFile(address=f"{server.url}/g.pkl", sha256=sha256, megabytes=3, licence="Toy Licence")
    monkeypatch.setitem(MODELS, "toy", Model(name="toy", purpose="tests", files=(file,)))
    first, second = cli("models", "fetch", "toy"), cli("models", "fetch", "TOY")
    assert "3 MB; licence: Toy Licence" in first.err and not second.err
    assert first.out == second.out == f"{file.manual_path}\n"
    assert file.manual_path.read_bytes() == BODY and server.asked == ["/g.pkl"]


@pytest.mark.parametrize(
    ("name", "sha256", "cause"),
    [("missing", "", "HTTP 404"), ("cut", "", "Error"), ("page", "", "a page"), ("g.pkl", "00", "sha256")],
)
def test_a_failure_says_what_to_put_where_and_leaves_nothing(server, tmp_path, name, sha256, cause):
    file = UrlFile(address=f"{server.url}/{name}", sha256=sha256)
    with pytest.raises(TiclError, match=cause) as caught:
        file.fetch()
    assert file.url in str(caught.value) and str(file.manual_path) in str(caught.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    file.manual_path.write_bytes(BODY)
    assert file.fetch() == file.manual_path


def test_offline_asks_nobody(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(TiclError, match="HF_HUB_OFFLINE"):
        UrlFile(address=f"{server.url}/g.pkl").fetch()
    assert not server.asked


@pytest.mark.parametrize(
    ("name", "notice"),
    [("dinov2-small", "88 MB; licence: Apache-2.0"), ("resnet18", "47 MB; licence: Apache")],
)
def test_a_backbone_fetched_by_its_loader_shows_size_and_licence(server, monkeypatch, capsys, name, notice):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repo, filename, **_: f"{repo}/{filename}")
    assert find_model(name).files[0].fetch().name == "model.safetensors"
    assert notice in capsys.readouterr().err


def test_listing(cli, tiny_models):
    rows = {line.split()[0]: line for line in cli("models").out.splitlines()}
    assert set(MODELS) <= set(rows)
    assert rows["dinov2-small"].split()[1] == "yes" and rows["church"].split()[1] == "no"
    assert f"goes at {tiny_models}" in cli("models", "where", "church").out
    unknown = cli("models", "fetch", "chruch")
    assert unknown.code == 1 and "church" in unknown.err
