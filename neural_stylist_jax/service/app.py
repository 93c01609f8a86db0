"""The HTTP face of a `Stylist`."""

import asyncio
import io
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from PIL import ImageOps

from data_builders import images
from data_builders.errors import InputError
from neural_stylist_jax import __version__
from neural_stylist_jax.service import schemas
from neural_stylist_jax.service.guards import Guard, is_loopback
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog

__all__ = ["make_app", "serve"]

_USES: dict[str, tuple[type[schemas.Check], Any]] = {
    "score": (schemas.Check, schemas.Verdict),
    "diagnose": (schemas.Check, schemas.Diagnosis),
    "recommend": (schemas.Recommend, schemas.Repair),
    "complete": (schemas.Complete, list[schemas.Offer]),
    "similar": (schemas.Similar, list[schemas.Offer]),
    "swap": (schemas.Swap, list[schemas.Offer]),
    "cart": (schemas.Cart, list[schemas.Offer]),
}


def _answer(stylist: Stylist, catalog: Catalog, use: str, request: schemas.Check) -> Any:
    """An id is only ever looked up among the catalogue and this request's uploads."""
    searching = isinstance(request, schemas.Searching)
    uploads = [
        upload for upload in request.uploads if searching or upload.item_id in request.outfit
    ]
    names = [upload.item_id for upload in uploads]
    if clash := [name for name in names if name in catalog.number or names.count(name) > 1]:
        raise InputError(f"the upload's id {clash[0]!r} is taken")
    own = stylist.photos([(upload.type, upload.data()) for upload in uploads], names)
    listed = catalog.take({catalog.find(item) for item in request.outfit if item not in names})
    worn = stylist.wear(request.outfit, listed + own, least=0)
    if isinstance(request, schemas.Searching):
        if spare := [
            n
            for n, name in enumerate(names)
            if name not in request.outfit and request.source != "catalog"
        ]:
            catalog += own.take(spare)
        catalog = catalog.where(**request.where)
        if request.source != "both":
            catalog = catalog.offering(catalog.owned == (request.source == "wardrobe"))
    options = request.model_dump(exclude={"outfit", "uploads", "source", "where"})
    return getattr(stylist, use)(worn, catalog, **options)


def _describe(stylist: Stylist, uploads: list[schemas.Upload]) -> Any:
    photos = [(upload.type, upload.data()) for upload in uploads]
    return stylist.describe(photos, ids=[upload.item_id for upload in uploads])


def _refuse(detail: str) -> Response:
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")


def make_app(
    stylist: Stylist, catalog: Catalog, *, api_key: str = "", local: bool = True
) -> FastAPI:
    # FastAPI's own docs pages load scripts from other hosts; page/docs.html loads none.
    app = FastAPI(title="Neural Stylist", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, api_key=api_key, local=local and not api_key)
    worker = ThreadPoolExecutor(1)  # One request at a time has the device, and a decoded photo.
    texts = np.array([f"{entry.id} {entry.title}".casefold() for entry in catalog.entries], object)
    standard = ("item_id", "image", "type", "title")
    values = {
        name: sorted(set(cells) - {""})
        for name, cells in catalog.columns.items()
        if name not in standard
    }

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
        """The run's types, levels and aspects, and the columns with few enough values to list."""
        filters = {name: found for name, found in values.items() if 1 < len(found) <= 12}
        return {
            "types": stylist.types,
            "usual": stylist.run.manifest.shapes[0],
            "levels": stylist.levels,
            "aspects": list(stylist.run.scorer.calibration),
            "guesses_types": stylist.run.recognizer is not None,
            "filters": filters,
        }

    @app.get("/api/items", response_model=list[schemas.Item])
    def items(
        type: str = "",
        search: Annotated[str, Query(max_length=200)] = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=100)] = 24,
    ) -> Any:
        """A page of the catalogue's items on offer."""
        words, chosen = search.casefold().split(), catalog.offered
        if type:
            chosen = chosen & (
                catalog.embedded.types == stylist.run.manifest.type_numbers([type])[0]
            )
        found = [
            n for n in np.flatnonzero(chosen).tolist() if all(word in texts[n] for word in words)
        ]
        return [catalog.entries[n].describe() for n in found[offset : offset + limit]]

    @app.get("/api/photo", response_class=Response)
    def photo(item_id: str) -> Response:
        """A catalogue item's photo, as a small JPEG."""
        file, entry = io.BytesIO(), catalog.entries[catalog.find(item_id)]
        try:
            images.decode(entry.read(), side=400).save(file, "JPEG", quality=88)
        except InputError:  # Its message names a path on the server.
            raise InputError(f"the photo of {item_id!r} can no longer be read") from None
        return Response(file.getvalue(), media_type="image/jpeg")

    @app.post("/api/describe", response_model=list[schemas.Appearance])
    async def describe(request: schemas.Describe) -> Any:
        """The type, colour and familiarity of each upload. One of no garment has no type."""
        return await asyncio.wrap_future(worker.submit(_describe, stylist, request.uploads))

    def add_use(use: str, request_type: Any, reply_type: Any) -> None:
        async def endpoint(request: request_type) -> Any:
            return await asyncio.wrap_future(worker.submit(_answer, stylist, catalog, use, request))

        app.post(
            f"/api/{use}",
            name=use,
            response_model=reply_type,
            description=getattr(Stylist, use).__doc__,
        )(endpoint)

    for use, types in _USES.items():
        add_use(use, *types)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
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


def serve(stylist: Stylist, catalog: Catalog, host: str, port: int, api_key: str) -> None:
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
    app = make_app(stylist, catalog, api_key=api_key, local=is_loopback(host))
    address = f"[{host}]" if ":" in host else host
    print(
        f"Serving {len(catalog):,} items at http://{address}:{listener.getsockname()[1]}",
        file=sys.stderr,
        flush=True,
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
