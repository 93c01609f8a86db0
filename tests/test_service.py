import base64
import dataclasses
import io
import json
import shutil
from pathlib import Path

import pytest
from conftest import running
from fastapi import FastAPI
from fastapi.testclient import TestClient
from PIL import Image
from pytest import approx

from neural_stylist_jax import InputError, Stylist
from neural_stylist_jax.service import guards, schemas
from neural_stylist_jax.service.app import make_app
from neural_stylist_jax.service.shop import Shop
from neural_stylist_jax.stylist.sealing import Sealer


@pytest.fixture
def locked(stylist, items):
    with running(make_app(stylist, items, api_key="sesame")) as client:
        yield client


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


def test_a_photo_is_encoded_once_and_what_comes_back_is_checked(
    client, stylist, items, monkeypatch
):
    photos = [
        upload("mine", "top", items.entries[0].read()),
        upload("spare", "bag", items.entries[-1].read()),
    ]
    replies = client.post("/api/encode", json={"uploads": photos}).json()
    sealed = [{"item_id": x["item_id"], "encoded": x["encoded"]} for x in replies]
    assert Image.open(io.BytesIO(base64.b64decode(replies[0]["preview"]))).format == "JPEG"
    bodies = {
        "diagnose": {"outfit": ["mine", "bottom-20"]},
        "complete": {"outfit": ["mine"], "source": "wardrobe"},
    }
    expected = {
        use: client.post(f"/api/{use}", json=x | {"uploads": photos}).json()
        for use, x in bodies.items()
    }
    monkeypatch.setitem(
        vars(stylist.run), "encoder", dataclasses.replace(stylist.run.encoder, apply=None)
    )
    for use, body in bodies.items():
        assert client.post(f"/api/{use}", json=body | {"uploads": sealed}).json() == expected[use]

    text = sealed[0]["encoded"]
    for spoiled in (text[:99] + "AB"[text[99] == "A"] + text[100:], text[:-8], "é", ""):
        body = bodies["diagnose"] | {"uploads": [{"item_id": "mine", "encoded": spoiled}]}
        assert "Encode it again" in client.post("/api/diagnose", json=body).json()["detail"]


def test_what_one_run_encoded_opens_after_a_restart_and_in_no_other(run, unbroken, items):
    first, again, other = (Sealer(Stylist.load(folder).run) for folder in (run, run, unbroken))
    texts = first.seal(items.take([0]))
    assert again.open(texts, ["a"]).types == ["top"] and first.name == again.name != other.name
    with pytest.raises(InputError, match="another run"):
        other.open(texts, ["a"])


def test_thumbnails_may_be_cached_and_never_show_another_photo(stylist, items, tmp_path):
    entries = [e._replace(photo=Path(shutil.copy(e.photo, tmp_path))) for e in items.entries[:2]]
    catalog = dataclasses.replace(items.subset([0, 1]), entries=entries)
    visitor = TestClient(make_app(stylist, catalog, local=False))
    query = {"item_id": entries[0].id, "stock": visitor.get("/api/info").json()["stock"]}
    before = visitor.get("/api/photo", params=query)
    assert before.headers["cache-control"] == "private, max-age=31536000"
    for entry in entries:
        entry.photo.write_bytes(items.entries[-1].read())
    assert visitor.get("/api/photo", params=query).content == before.content
    assert "has changed" in visitor.get("/api/photo", params={"item_id": entries[1].id}).text


def test_only_a_named_origin_may_call(stylist, items):
    app = make_app(stylist, items, api_key="sesame", origins=["https://Shop.example:443/"])

    def allowed(origin):
        asking = {"origin": origin, "access-control-request-method": "POST"}
        asking["access-control-request-headers"] = "authorization,content-type"
        reply = TestClient(app).options("/api/score", headers=asking)
        return reply.status_code, reply.headers.get("access-control-allow-origin")

    assert allowed("https://shop.example") == (200, "https://shop.example")
    assert allowed("https://other.example") == (400, None)
    assert (
        TestClient(app).get("/api/info", headers={"origin": "https://shop.example"}).status_code
        == 401
    )
    headers = {"origin": "https://shop.example", "authorization": "Bearer sesame"}
    reply = TestClient(app).post(
        "/api/score", json={"outfit": ["top-0", "bag-60"]}, headers=headers
    )
    assert (
        reply.status_code == 200 and reply.headers["access-control-expose-headers"] == "Stylist-Why"
    )
    with pytest.raises(InputError, match="no origin"):
        make_app(stylist, items, origins=["*"])


def test_the_openapi_file_has_the_key_and_then_no_ids(client, locked):
    spec = locked.get("/openapi.json").json()
    assert spec["components"]["securitySchemes"]["HTTPBearer"]["scheme"] == "bearer"
    assert spec["paths"]["/api/score"]["post"]["security"] and "top-0" not in str(spec)
    body = client.get("/openapi.json").json()["paths"]["/api/swap"]["post"]["requestBody"]
    example = body["content"]["application/json"]["example"]
    assert len(client.post("/api/swap", json=example).json()) == 3
    assert "Content-Type" in client.post("/api/swap", content=json.dumps(example)).text


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("clutches", "clutch"),
        ("Scarves", "scarf"),
        ("dresses", "dress"),
        ("tan", "tan kaftan"),
        ("麻", "亚麻衫"),
    ],
)
def test_the_shop_finds_plurals_and_beginnings_of_words(stylist, items, words, found):
    titles = "clutch", "scarf", "dress", "tan kaftan", "white kaftan", "亚麻衫"
    entries = [entry._replace(title=x) for entry, x in zip(items.entries, titles, strict=False)]
    shop = Shop(stylist.run, dataclasses.replace(items.subset(range(6)), entries=entries), [])
    assert [item["title"] for item in shop.items("", words, slice(None))] == [found]
