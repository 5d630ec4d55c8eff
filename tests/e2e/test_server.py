"""What the server answers, and to whom."""

import shutil
import socket
from pathlib import Path

import gradio as gr
import httpx
import pytest
from fastapi.testclient import TestClient

from studio import NadirError
from studio.common.progress import quietly
from studio.ui import pictures, server
from studio.ui.access import ACCESS
from studio.ui.choice import Choice, dataset_named, spec_of
from studio.ui.drop import take
from studio.ui.page import build_page
from studio.ui.pickers import offers
from studio.ui.pictures import file_url
from studio.ui.run_drops import drop_folder
from studio.workspace.datasets import SAMPLE, add_dataset, library
from studio.workspace.runs import Run, save_run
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
def serve(monkeypatch, tmp_path):
    """Sets the studio up as `serve --allow` does on a host, without listening anywhere."""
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

    def on(host):
        said = nadir("serve", "--host", host, "--allow", tmp_path / "open").out
        return apps[-1], said

    return on


@pytest.fixture
def public(serve):
    app, said = serve("0.0.0.0")
    return TestClient(app, base_url="http://studio.example"), ("nadir", said.split()[-1])


@pytest.fixture
def restricted(monkeypatch, tmp_path):
    monkeypatch.setattr(ACCESS, "folders", [tmp_path / "open"])


def test_allow_holds_on_a_loopback_address_too_and_a_failed_route_is_logged(
    serve, tmp_path, monkeypatch, caplog
):
    private = blank(tmp_path / "private/a.jpg")
    name = add_dataset(private.parent)
    offered_earlier = file_url(private)
    app, _ = serve("127.0.0.2")
    client = TestClient(app, base_url="http://localhost", raise_server_exceptions=False)
    with pytest.raises(NadirError, match="outside the folders"):
        dataset_named(name)
    assert client.get(offered_earlier).status_code == 404
    assert client.get(file_url(STREET)).status_code == 200
    opening = client.get("/nadir/opening", params={"address": f"?dataset={name}"})
    assert file_url(STREET) in opening.text and offered_earlier not in opening.text
    for route in (f"images/thumbnail?dataset={name}&image=a.jpg", f"library/dataset?name={name}"):
        assert "outside the folders" in client.get(f"/nadir/{route}").json()["message"]

    drop = f"/nadir/drops/{client.post('/nadir/drops').json()['drop']}"
    blank(private.parent / "images/a.jpg")
    write(private.parent / "labels/a.txt", "0 .5 .5 .1 .1")
    listing = f"path: {private.parent}\nval: images\nnames: [car]"
    write(tmp_path / "set/data.yaml", listing)
    archive = Path(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
    files = {"files": (archive.name, archive.read_bytes())}
    client.post(f"{drop}/upload", files=files).raise_for_status()
    with pytest.raises(NadirError, match="outside the folders"):
        take(drop_folder(Path(drop).name), Choice(), quietly)

    monkeypatch.setattr(pictures, "_known", lambda key: 1 / 0)
    reply = client.get("/nadir/files/0")
    assert reply.status_code == 500 and "ZeroDivisionError" in reply.json()["message"]
    assert "/nadir/files/0 failed" in caplog.text and "Traceback" in caplog.text


def test_no_list_is_checked_against_a_session_that_a_restart_loses():
    """Gradio keeps changed choices in its session, and refuses a value that is not there."""
    page = build_page()
    read = {block for listener in page.fns.values() for block in listener.inputs}
    lists = [block for block in read if isinstance(block, gr.Dropdown | gr.Radio)]
    unchecked = [block for block in lists if getattr(block, "allow_custom_value", False)]
    assert [block.label for block in lists if not block.choices and block not in unchecked] == []
    assert not any(isinstance(block, gr.State) for block in page.blocks.values())


def test_a_run_is_read_only_if_its_files_are_allowed(restricted, tmp_path):
    names = write(tmp_path / "private/names.txt", "car")
    inside = write(tmp_path / "open/results/a.txt", "").parent
    runs = [
        Run("", "allowed", str(inside)),
        Run("", "outside", str(names.parent)),
        Run("", "numbered-outside", str(inside), classes=str(names)),
    ]
    allowed, *refused = (Choice(a=save_run(run).id) for run in runs)
    assert allowed.runs["a"].name == "allowed"
    for choice in refused:
        with pytest.raises(NadirError, match="outside the folders"):
            choice.runs.get("a")
    assert "outside" not in dict(offers()["a"]["choices"])


def test_a_data_yaml_cannot_point_outside_the_allowed_folders(monkeypatch, tmp_path):
    blank(tmp_path / "private/images/a.jpg")
    write(tmp_path / "private/labels/a.txt", "0 .5 .5 .1 .1")
    text = f"path: {tmp_path / 'private'}\nval: images\nnames: [car]"
    name = add_dataset(write(tmp_path / "open/data.yaml", text))
    assert len(dataset_named(name).samples) == 1
    monkeypatch.setattr(ACCESS, "folders", [tmp_path / "open"])
    with pytest.raises(NadirError, match=r"private.* leads outside the folders"):
        dataset_named(name)


def test_off_loopback_everything_needs_the_login(public):
    client, login = public
    editor = f"/nadir/editor/image?source={library()[SAMPLE].path}&name={STREET.name}"
    for path in (
        "/",
        "/config",
        "/nadir/assets/icon.svg",
        "/nadir/opening?address=",
        "/nadir/drops",
        f"/nadir/images/thumbnail?dataset={SAMPLE}&image={STREET.name}",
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
def test_off_loopback_a_folder_with_a_link_out_is_refused(restricted, tmp_path, link, target):
    blank(tmp_path / "private/a.jpg"), write(tmp_path / "private/a.txt", "")
    folder = blank(tmp_path / "open/flight/a.jpg").parent
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "car"}]}
    names = [add_dataset(folder), add_dataset(write(folder / "annotations/a.json", coco))]
    (folder / "labels").mkdir()
    (folder / link).symlink_to(tmp_path / "private" / target)
    for read, name in ((dataset_named, names[0]), (dataset_named, names[1]), (spec_of, folder)):
        with pytest.raises(NadirError, match=f"{link} leads outside the folders"):
            read(str(name))
