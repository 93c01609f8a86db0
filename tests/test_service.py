import base64
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pytest import approx

from neural_stylist_jax import Catalog
from neural_stylist_jax.service import guards, schemas
from neural_stylist_jax.service.app import make_app

MARKUP = "<img src=x onerror=document.title='run'>"


def running(app):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        time.sleep(0.01)
    with httpx.Client(
        base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=120, trust_env=False
    ) as client:
        yield client
    server.should_exit = True
    thread.join()


@pytest.fixture(scope="module")
def client(stylist, items):
    entries = [items.entries[0]._replace(title=MARKUP), *items.entries[1:]]
    yield from running(
        make_app(stylist, Catalog(entries, items.embedded, items.palettes, items.offered))
    )


@pytest.fixture
def locked(stylist, items):
    yield from running(make_app(stylist, items, api_key="sesame"))


def upload(name, kind, data):
    return {"item_id": name, "type": kind, "photo": base64.b64encode(data).decode()}


def test_python_the_command_line_and_http_agree(
    client, cli, run, shop, stylist, items, bad_outfits
):
    worn = list(bad_outfits[0].items)
    for use in ("score", "diagnose", "recommend"):
        (printed,) = cli.json(use, f"--workdir={run}", f"--items={shop / 'items.csv'}", *worn)
        reply = client.post(f"/api/{use}", json={"outfit": worn}).json()
        assert reply == getattr(stylist, use)(worn, items)
        assert printed == reply | {"outfit_id": "outfit"}
    for use, options in {
        "complete": {"types": ["bag"]},
        "similar": {},
        "cart": {},
        "swap": {"remove": worn[1]},
    }.items():
        assert client.post(f"/api/{use}", json={"outfit": worn, **options}).json() == getattr(
            stylist, use
        )(worn, items, **options)
    assert {f"/api/{use}" for use in ("score", "cart", "items")} <= set(
        client.get("/openapi.json").json()["paths"]
    )


def test_uploads_serve_one_request_only(client, stylist, items, bad_outfits):
    worn = bad_outfits[0].items
    uploads = [
        upload("mine", "top", items.entries[items.find(worn[0])].read()),
        upload("spare", "bag", items.entries[-1].read()),
    ]
    body = {"outfit": ["mine", *worn[1:]], "uploads": uploads}
    assert client.post("/api/score", json=body).json()["score"] == approx(
        stylist.score(worn, items)["score"], abs=1e-5
    )
    (offer,) = client.post(
        "/api/swap", json=body | {"remove": worn[3], "source": "wardrobe"}
    ).json()
    assert offer["items"][-1] == {
        "item_id": "spare",
        "type": "bag",
        "type_guessed": False,
        "title": "",
        "owned": True,
        "familiarity": None,
    }
    assert "unknown item 'mine'" in client.post("/api/score", json={"outfit": body["outfit"]}).text
    assert client.get("/api/photo", params={"item_id": "mine"}).status_code == 422


def test_an_id_is_never_a_path(client, items):
    path = str(items.entries[0].photo)
    assert (
        "unknown item"
        in client.post("/api/score", json={"outfit": [path, items.entries[1].id]}).text
    )
    assert client.get("/api/photo", params={"item_id": path}).status_code == 422
    assert (
        client.get("/api/photo", params={"item_id": items.entries[0].id}).headers["content-type"]
        == "image/jpeg"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"outfit": ["x"] * 33}, "at most 32 items"),
        ({"outfit": [], "count": 21}, "less than or equal to 20"),
        ({"outfit": [], "color": "blurple"}, "unknown colour"),
        ({"outfit": [], "color": "red", "where": {"size": ["m"]}}, "unknown column"),
        ({"outfit": ["a"], "uploads": [upload("a", "top", b"junk")]}, "a: not an image"),
        ({"outfit": ["a"], "uploads": [upload("a", "hat", b"junk")]}, "unknown type 'hat'"),
        (
            {"outfit": ["a"], "uploads": [upload("a", "top", bytes(999))]},
            "limit of 500 bytes a photo",
        ),
        (
            {"outfit": ["a"], "uploads": [upload("a", "top", bytes(9999))]},
            "limit of 5,000 bytes a request",
        ),
    ],
)
def test_bad_requests_get_a_4xx_that_names_the_cause(client, monkeypatch, body, message):
    monkeypatch.setattr(schemas, "MAX_PHOTO_BYTES", 500)
    monkeypatch.setattr(guards, "MAX_BODY_BYTES", 5000)
    reply = client.post("/api/complete", json=body)
    assert reply.status_code in (413, 422)
    assert message in reply.json()["detail"]


def test_the_key_and_the_host_name_are_checked(client, locked):
    statuses = [
        locked.get("/api/items", headers={"authorization": key}).status_code
        for key in ("", "Bearer x", "Bearer sesame")
    ]
    assert statuses == [401, 401, 200]
    assert locked.get("/health").json() == {"status": "ok"}
    assert client.get("/api/items", headers={"host": "shop.example"}).status_code == 403


def test_under_a_path_prefix_only_the_page_is_open(stylist, items):
    site = FastAPI()
    site.mount("/tools/stylist", make_app(stylist, items, api_key="sesame"))

    def statuses(paths, **headers):
        return {
            TestClient(site).get(f"/tools/stylist{path}", headers=headers).status_code
            for path in paths
        }

    private = "/api/items", "/api/info", "/api/photo?item_id=top-0"
    assert statuses([*private, "/anything"]) == {401}
    assert statuses(private, authorization="Bearer sesame") == {200}
    assert statuses(["/", "/app.js", "/docs/", "/docs/docs.js", "/health", "/openapi.json"]) == {
        200
    }


def test_columns_are_private_unless_shown(client, stylist, items):
    search = {"outfit": ["top-0"], "types": ["bag"], "where": {"stock": ["yes"]}}
    assert client.get("/api/info").json()["filters"] == {}
    assert "stock" not in client.get("/api/items").text
    for column in ("stock", "image"):
        refusal = client.post("/api/complete", json=search | {"where": {column: ["yes"]}})
        assert (
            refusal.json()["detail"]
            == f"unknown column '{column}'. Choose from: item_id, type, title."
        )
    shown = TestClient(make_app(stylist, items, local=False, show=["Stock"]))
    assert shown.get("/api/info").json()["filters"] == {"stock": ["no", "yes"]}
    assert shown.get("/api/items").json()[0]["columns"] == {"stock": "no"}
    assert len(shown.post("/api/complete", json=search).json()) == 3


def test_an_item_that_is_not_on_offer_does_not_exist(stylist, items):
    visitor = TestClient(make_app(stylist, items.where(stock="yes"), local=False, show=["stock"]))
    assert visitor.get("/api/info").json()["filters"] == {"stock": ["yes"]}
    assert visitor.get("/api/photo?item_id=top-0").status_code == 422
    assert visitor.post("/api/score", json={"outfit": ["top-0", "bag-61"]}).status_code == 422
    assert "'top-0'" not in visitor.get("/api/photo?item_id=top-0x").text


def test_an_uploads_id_may_be_a_number_or_have_a_decomposed_accent(client, items):
    for name in (7, " cafe\u0301.jpg"):
        body = {
            "outfit": [name, "bag-60"],
            "uploads": [upload(name, "top", items.entries[0].read())],
        }
        found = client.post("/api/diagnose", json=body).json()["items"]
        assert {item["item_id"] for item in found} == {str(name), "bag-60"}


def test_the_queue_is_bounded(client, stylist, monkeypatch, bad_outfits):
    release, score = threading.Event(), stylist.score
    monkeypatch.setattr(guards, "MAX_WAITING", 2)
    monkeypatch.setattr(stylist, "score", lambda *a, **k: release.wait(60) and score(*a, **k))

    def post(_):
        status = client.post("/api/score", json={"outfit": bad_outfits[0].items}).status_code
        release.set()
        return status

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(post, range(3))) == [200, 200, 429]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_page_on_a_phone(client, shop, bad_outfits):
    from playwright.sync_api import expect, sync_playwright  # Only needed where Chromium is.

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, asked, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(client.base_url))
        expect(page.locator("#kind option")).to_have_count(5)
        page.set_input_files(
            "#files", [shop / "images" / f"{item}.png" for item in bad_outfits[0].items]
        )
        expect(page.locator(".culprit")).to_contain_text(bad_outfits[0].culprit)
        before = int(page.inner_text("#verdict .score"))
        page.press("#accept", "Enter")
        expect(page.locator("#verdict .score")).not_to_have_text(str(before))
        assert int(page.inner_text("#verdict .score")) > before

        page.click("#similar")
        expect(page.locator(".offer")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("#pick")
        expect(page.locator("#shop .name").first).to_have_text(MARKUP)
        assert page.title() == "Neural Stylist"
        page.goto(f"{client.base_url}/docs/")
        expect(page.get_by_text("POST /api/diagnose")).to_be_visible()
    assert not errors
    assert all(
        url.removeprefix("blob:").startswith((str(client.base_url), "data:")) for url in asked
    )
