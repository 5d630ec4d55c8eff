"""What the server answers, and to whom."""

import socket
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from studio import NadirError
from studio.ui import server
from studio.ui.access import ACCESS
from studio.ui.choice import dataset_named, spec_of
from studio.workspace.datasets import SAMPLE, add_dataset, library
from tests.helpers import STREET, blank, nadir, write


def test_the_page_serves_no_file_that_it_has_not_offered(studio, tmp_path):
    secret = blank(tmp_path / "private.jpg")
    labels = studio.home / "datasets.json"
    paths = [f"/gradio_api/file={path}" for path in (secret, labels, Path.cwd() / "README.md")]
    paths += [
        f"/fiftyone/media?filepath={secret}",
        "/nadir/assets/%2e%2e/README.md",
        "/nadir/files/0",
        "/monitoring",
    ]
    assert {httpx.get(studio.url + path).status_code for path in paths} <= {403, 404}
    place = {"source": str(tmp_path), "name": "private.jpg"}
    assert httpx.get(f"{studio.url}/nadir/editor/image", params=place).status_code == 422


def test_another_sites_page_gets_no_answer(studio):
    assert httpx.get(studio.url).status_code == 200
    for headers in ({"Host": "studio.example"}, {"Origin": "https://elsewhere.example"}):
        assert httpx.get(f"{studio.url}/config", headers=headers).status_code == 403
    assert httpx.get(f"{studio.url}/config").json()["analytics_enabled"] is False


def test_an_upload_past_the_limit_is_refused_before_it_is_read(studio):
    with socket.create_connection(("127.0.0.1", studio.port)) as connection:
        connection.sendall(
            b"POST /gradio_api/upload HTTP/1.1\r\n"
            b"Host: localhost\r\nContent-Length: 99000000000\r\n\r\n"
        )
        assert connection.recv(99).startswith(b"HTTP/1.1 413")


def test_two_studios_on_one_workspace_see_each_others_edits_and_overwrite_none(studio, studios):
    other = studios(studio.home)
    place = {"source": library()[SAMPLE].path, "name": "synthetic-street-6.jpg"}

    def save(url, dismissed):
        edit = httpx.get(f"{url}/nadir/editor/image", params=place).json()["edit"] | {
            "dismissed": dismissed
        }
        return httpx.post(
            f"{url}/nadir/editor/save", params=place | {"base": 0}, json=edit
        ).status_code

    assert [save(studio.url, [[0, 0, 1, 1]]), save(other.url, [[0, 0, 2, 2]])] == [200, 409]
    seen = httpx.get(f"{other.url}/nadir/editor/image", params=place).json()
    assert seen["edit"]["dismissed"] == [[0, 0, 1, 1]]
    other.kill()


def test_a_taken_port_is_one_sentence(studio):
    assert f"Port {studio.port} is taken" in nadir("serve", "--port", studio.port, status=1).err


@pytest.fixture
def public(monkeypatch, tmp_path):
    """The studio as `--host 0.0.0.0` sets it up, without listening anywhere."""
    apps = []
    for owner, name in (
        (ACCESS, "password"),
        (ACCESS, "folders"),
        (server.EXPLORER.gate, "runs_operators"),
    ):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(server, "_listen", lambda *_: None)
    monkeypatch.setattr(server, "_serve", lambda app, *_: apps.append(server.Guard(app)))
    monkeypatch.delenv("NADIR_PASSWORD", raising=False)
    said = nadir("serve", "--host", "0.0.0.0", "--allow", tmp_path / "open").out
    return TestClient(apps[0], base_url="http://studio.example"), ("nadir", said.split()[-1])


def test_off_loopback_everything_needs_the_login(public):
    client, login = public
    editor = f"/nadir/editor/image?source={library()[SAMPLE].path}&name={STREET.name}"
    for path in (
        "/",
        "/config",
        "/nadir/assets/icon.svg",
        editor,
        "/fiftyone/graphql",
        "/fiftyone/datasets/x",
    ):
        assert [client.get(path, auth=auth).status_code for auth in (None, ("nadir", "guess"))] == [
            401,
            401,
        ]
    assert client.get(editor, auth=login).status_code == 200 and len(login[1]) >= 16


def test_off_loopback_only_the_named_folders_are_read(public, tmp_path):
    for folder in ("open/flight", "private"):
        blank(tmp_path / folder / "a.jpg")
    (tmp_path / "open/flight/inside.jpg").symlink_to("a.jpg")
    (tmp_path / "open/flight/loop").symlink_to(".")
    allowed, private = (add_dataset(tmp_path / folder) for folder in ("open/flight", "private"))
    assert list(dataset_named(allowed).by_name) == ["a.jpg", "inside.jpg"]
    for read in (
        lambda: dataset_named(private),
        lambda: spec_of(str(tmp_path / "open/../private")),
    ):
        with pytest.raises(NadirError, match="outside the folders"):
            read()


@pytest.mark.parametrize(
    ("link", "target"), [("b.jpg", "a.jpg"), ("labels/a.txt", "a.txt"), ("more", ".")]
)
def test_off_loopback_a_folder_with_a_link_out_is_refused(public, tmp_path, link, target):
    blank(tmp_path / "private/a.jpg"), write(tmp_path / "private/a.txt", "")
    folder = blank(tmp_path / "open/flight/a.jpg").parent
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "car"}]}
    names = [add_dataset(folder), add_dataset(write(folder / "annotations/a.json", coco))]
    (folder / "labels").mkdir()
    (folder / link).symlink_to(tmp_path / "private" / target)
    for read, name in ((dataset_named, names[0]), (dataset_named, names[1]), (spec_of, folder)):
        with pytest.raises(NadirError, match=f"{link} leads outside the folders"):
            read(str(name))
