"""The HTTP face of a `Stylist`."""

import asyncio
import contextlib
import io
import json
import socket
import sys
import urllib.parse
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numpy as np
import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from PIL import ImageOps

from data_builders import images
from data_builders.errors import InputError
from data_builders.tables import clean, column_name
from neural_stylist_jax import __version__
from neural_stylist_jax.service import schemas
from neural_stylist_jax.service.guards import Guard, is_loopback
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.results import Appearance, Offer, Offers

__all__ = ["make_app", "serve"]

_PAGE = Path(__file__).parent / "page"
_LISTED_VALUES = 100  # Of a column, at most.
_USES: dict[str, type[schemas.Check]] = {
    "score": schemas.Check,
    "diagnose": schemas.Check,
    "recommend": schemas.Recommend,
    "complete": schemas.Complete,
    "similar": schemas.Similar,
    "swap": schemas.Swap,
    "cart": schemas.Cart,
}


def _answer(stylist: Stylist, catalog: Catalog, use: str, request: schemas.Check) -> Any:
    """An id is only ever looked up among the catalogue and this request's uploads."""
    searching = isinstance(request, schemas.Searching)
    outfit = [clean(item) for item in request.outfit]
    uploads = [upload for upload in request.uploads if searching or clean(upload.item_id) in outfit]
    names = [clean(upload.item_id) for upload in uploads]
    if clash := [name for name in names if name in catalog.number or names.count(name) > 1]:
        raise InputError(f"the upload's id {clash[0]!r} is taken")
    photos = [(upload.type, upload.data()) for upload in uploads]
    own = stylist.photos(photos, [upload.item_id for upload in uploads])
    listed = catalog.take({catalog.find(item) for item in outfit if item not in names})
    worn = stylist.wear(outfit, listed.joined(own), least=0)
    if isinstance(request, schemas.Searching):
        wardrobe = own.take(n for n, name in enumerate(names) if name not in outfit)
        catalog = _candidates(catalog, wardrobe, request)
    options = request.model_dump(exclude={"outfit", "uploads", "source", "where"})
    return getattr(stylist, use)(worn, catalog, **options)


def _candidates(catalog: Catalog, wardrobe: Clothes, request: schemas.Searching) -> Catalog:
    if len(wardrobe) and request.source != "catalog":
        catalog += Catalog.of(wardrobe)
    catalog = catalog.where(**request.where)
    if request.source == "both":
        return catalog
    return catalog.offering(catalog.owned if request.source == "wardrobe" else ~catalog.owned)


def _describe(stylist: Stylist, uploads: list[schemas.Upload]) -> Any:
    photos = [(upload.type, upload.data()) for upload in uploads]
    return stylist.describe(photos, ids=[upload.item_id for upload in uploads])


def _refuse(detail: str) -> Response:
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")


def _open_paths() -> set[str]:
    """What needs no key: the page, which asks for it, and the API's description."""
    files = [path.relative_to(_PAGE).as_posix() for path in _PAGE.rglob("*")]
    return {f"/{name}" for name in ("", "docs/", "health", "openapi.json", *files)}


def make_app(
    stylist: Stylist,
    catalog: Catalog,
    *,
    api_key: str = "",
    local: bool = True,
    show: Collection[str] = (),
) -> FastAPI:
    """Visitors learn only of the items on offer, and of the columns that `show` names."""
    # FastAPI's own docs pages load scripts from other hosts; page/docs loads none.
    app = FastAPI(title="Neural Stylist", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(
        Guard, api_key=api_key, local=local and not api_key, open_paths=_open_paths()
    )
    worker = ThreadPoolExecutor(1)  # One request at a time has the device, and a decoded photo.
    catalog = catalog.public(show)
    shown = [column_name(name) for name in show]
    texts = np.array([f"{entry.id} {entry.title}".casefold() for entry in catalog.entries], object)
    values = {name: sorted(set(catalog.columns.get(name, ())) - {""}) for name in shown}

    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> Response:
        return _refuse(str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own reply would echo the upload.
        return _refuse(
            "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the service is ready."""
        return {"status": "ok"}

    @app.get("/api/info", response_model=schemas.Info)
    async def info() -> Any:
        """The run's types, levels and aspects, and the values of shown columns that have few."""
        filters = {name: found for name, found in values.items() if len(found) <= _LISTED_VALUES}
        return {
            "types": stylist.types,
            "usual": stylist.run.manifest.shapes[0],
            "levels": stylist.grades,
            "aspects": list(stylist.run.scorer.calibration),
            "guesses_types": stylist.run.recognizer is not None,
            "caveat": stylist.run.caveat,
            "filters": filters,
        }

    @app.get("/api/items", response_model=list[schemas.Product])
    def items(
        type: str = "",
        search: Annotated[str, Query(max_length=200)] = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=100)] = 24,
    ) -> Any:
        """A page of the catalogue's items on offer."""
        words, chosen = clean(search).casefold().split(), catalog.offered
        if type:
            chosen = chosen & (
                catalog.embedded.types == stylist.run.manifest.type_numbers([type])[0]
            )
        found = [
            n for n in np.flatnonzero(chosen).tolist() if all(word in texts[n] for word in words)
        ]
        return [
            entry.shown() | {"columns": {name: entry.columns.get(name, "") for name in shown}}
            for entry in (catalog.entries[n] for n in found[offset : offset + limit])
        ]

    @app.get("/api/photo", response_class=Response)
    def photo(item_id: str) -> Response:
        """A catalogue item's photo, as a small JPEG."""
        file = io.BytesIO()
        entry = catalog.entries[catalog.find(item_id)]
        try:
            images.decode(entry.read(), side=400).save(file, "JPEG", quality=88)
        except InputError:  # Its message names a path on the server.
            raise InputError(f"the photo of {item_id!r} can no longer be read") from None
        return Response(file.getvalue(), media_type="image/jpeg")

    @app.post("/api/describe", response_model=list[Appearance])
    async def describe(request: schemas.Describe) -> Any:
        """The type, colour and familiarity of each upload. One of no garment has no type."""
        return await asyncio.wrap_future(worker.submit(_describe, stylist, request.uploads))

    def add_use(use: str, request_type: Any) -> None:
        async def endpoint(request: request_type, response: Response) -> Any:
            reply = await asyncio.wrap_future(
                worker.submit(_answer, stylist, catalog, use, request)
            )
            if isinstance(reply, Offers) and not reply:  # A list has no place for it.
                response.headers["Stylist-Why"] = urllib.parse.quote(reply.why, safe=" ,;'")
            return reply

        method = getattr(Stylist, use)
        returned = get_type_hints(method)["return"]
        reply_type = list[Offer] if returned is Offers else returned
        route = app.post(
            f"/api/{use}", name=use, response_model=reply_type, description=method.__doc__
        )
        route(endpoint)

    for use, request_type in _USES.items():
        add_use(use, request_type)
    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


def _warm_up(stylist: Stylist, catalog: Catalog) -> None:
    """Compiles what requests will need, and lays out every shelf."""
    first = catalog.entries[0]
    # Inverted, it is unfamiliar, as a visitor's photo is, and so takes the longer path.
    file = io.BytesIO()
    ImageOps.invert(images.decode(first.read())).save(file, "JPEG")
    stylist.describe([(first.type, file.getvalue())])
    for aspect in stylist.run.scorer.calibration:
        for size in (2, 7):
            worn = catalog.take(np.arange(size) % len(catalog))
            stylist.diagnose(worn, aspect=aspect)
            for kind in stylist.types:
                stylist.complete(worn, catalog, types=[kind], count=1, aspect=aspect)
    stylist.complete([], catalog)
    with contextlib.suppress(InputError):  # A run may have no text tower, or not find it.
        stylist.complete([], catalog, wish="a red wool coat for a walk")


def serve(
    stylist: Stylist,
    catalog: Catalog,
    host: str,
    port: int,
    api_key: str,
    show: Collection[str] = (),
) -> None:
    catalog = catalog.public(show)
    if not len(catalog):
        raise InputError("no item is on offer")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error}). Try another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _warm_up(stylist, catalog)
    app = make_app(stylist, catalog, api_key=api_key, local=is_loopback(host), show=show)
    address = f"[{host}]" if ":" in host else host
    print(
        f"Serving {len(catalog):,} items at http://{address}:{listener.getsockname()[1]}",
        file=sys.stderr,
        flush=True,
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
