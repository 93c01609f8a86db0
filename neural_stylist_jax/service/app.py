"""The HTTP face of a `Stylist`."""

import functools
import json
import re
import urllib.parse
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from data_builders.errors import InputError
from data_builders.limits import MAX_ITEMS
from data_builders.tables import column_name
from neural_stylist_jax import __version__
from neural_stylist_jax.service import admission, schemas
from neural_stylist_jax.service.answering import Answerer
from neural_stylist_jax.service.examples import examples
from neural_stylist_jax.service.guards import Guard
from neural_stylist_jax.service.shop import Shop
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.results import Appearance, Offer, Offers

__all__ = ["make_app"]

_PAGE = Path(__file__).parent / "page"
_WHY = "Stylist-Why"
_USES: dict[str, type[schemas.Check]] = {
    "score": schemas.Check,
    "diagnose": schemas.Check,
    "recommend": schemas.Recommend,
    "complete": schemas.Complete,
    "similar": schemas.Similar,
    "swap": schemas.Swap,
    "cart": schemas.Cart,
}
_ABOUT = f"""\
Send JSON, with `Content-Type: application/json`. A refusal is a 4xx whose `detail` says why. \
An empty list of offers has its reason in the header `{_WHY}`, percent-encoded.

Limits: {MAX_ITEMS} items in an outfit, {schemas.MAX_PHOTO_BYTES // 10**6} MB a photo, \
{schemas.MAX_BODY_BYTES // 10**6} MB, {schemas.MAX_PHOTOS} photos and {schemas.MAX_UPLOADS:,} \
uploads a request, {admission.UPLOAD_SECONDS} seconds to send it, and {admission.MAX_WAITING} \
requests waiting."""


def make_app(
    stylist: Stylist,
    catalog: Catalog,
    *,
    api_key: str = "",
    local: bool = True,
    show: Collection[str] = (),
    origins: Collection[str] = (),
) -> FastAPI:
    """Visitors learn only of the items on offer, and of the columns that `show` names.

    Pages from `origins`, such as `https://shop.example`, may call it.
    """
    about = f"Send the key as `Authorization: Bearer KEY`. {_ABOUT}" if api_key else _ABOUT
    # FastAPI's own docs pages load scripts from other hosts; page/docs loads none.
    app = FastAPI(
        title="Neural Stylist",
        version=__version__,
        description=about,
        docs_url=None,
        redoc_url=None,
    )
    app.add_exception_handler(InputError, _bad_input)
    app.add_exception_handler(RequestValidationError, _bad_request)
    # The last to be added sees a request first.
    app.add_middleware(admission.Admission)
    app.add_middleware(
        Guard, api_key=api_key, local=local and not api_key, open_paths=_open_paths()
    )
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(map(_origin, origins)),
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
            expose_headers=[_WHY],
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the service is ready."""
        return {"status": "ok"}

    # `Guard` checks the key. This puts it in the OpenAPI file.
    api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer())] if api_key else [])
    catalog = catalog.public(show)
    answerer, samples = Answerer(stylist, catalog), examples(stylist, catalog)
    worker = admission.Worker()  # One request at a time has the device, or a decoded photo.
    _add_browsing(
        api, worker, answerer, Shop(stylist.run, catalog, list(map(column_name, show))), samples
    )
    # That file is open to all, so it shows no ids where they need a key.
    _add_styling(api, worker, answerer, {} if api_key else samples)
    app.include_router(api)
    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


def _add_browsing(
    api: APIRouter,
    worker: admission.Worker,
    answerer: Answerer,
    shop: Shop,
    samples: dict[str, Any],
) -> None:
    stylist, catalog = answerer.stylist, shop.catalog

    @api.get("/info")
    async def info() -> schemas.Info:
        """The run's types, levels and aspects, and the values of shown columns that have few."""
        return {
            "types": stylist.types,
            "usual": stylist.run.manifest.shapes[0],
            "levels": stylist.grades,
            "aspects": list(stylist.run.scorer.calibration),
            "guesses_types": stylist.run.recognizer is not None,
            "caveat": stylist.run.caveat,
            "filters": shop.filters,
            "encoding": answerer.sealer.name,
            "stock": shop.version,
            "limits": {
                "outfit": MAX_ITEMS,
                "uploads": schemas.MAX_UPLOADS,
                "photo_bytes": schemas.MAX_PHOTO_BYTES,
            },
        }

    @api.get("/examples")
    async def example_requests() -> dict[str, Any]:
        """For each call, a body or a query that works on this catalogue."""
        return samples

    @api.get("/items")
    def items(
        type: str = "",
        search: Annotated[str, Query(max_length=200)] = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=100)] = 24,
    ) -> list[schemas.Product]:
        """A page of the items on offer. `search` looks at ids, titles, types, colours, garments."""
        return shop.items(type, search, slice(offset, offset + limit))

    @api.get("/photo", response_class=Response)
    async def photo(item_id: str, stock: str = "") -> Response:
        """A catalogue item's photo, as a small JPEG. With `info`'s `stock`, browsers keep it."""
        jpeg = await worker(shop.thumbnail, catalog.find(item_id))
        seconds = 365 * 86_400 if stock == shop.version else 60
        return Response(jpeg, 200, {"cache-control": f"private, max-age={seconds}"}, "image/jpeg")


def _add_styling(
    api: APIRouter, worker: admission.Worker, answerer: Answerer, samples: dict[str, Any]
) -> None:
    def add(name: str, work: Callable[[Any], Any], takes: Any, gives: Any, text: Any) -> None:
        async def endpoint(request: takes, response: Response) -> Any:
            reply = await worker(work, request)
            if isinstance(reply, Offers) and not reply:  # A list has no place for it.
                response.headers[_WHY] = urllib.parse.quote(reply.why, " ,;'", errors="replace")
            return reply

        body = {"content": {"application/json": {"example": samples.get(name)}}}
        extra = {"requestBody": body} if samples else None
        api.post(
            f"/{name}", name=name, response_model=gives, description=text, openapi_extra=extra
        )(endpoint)

    text = "The type, colour and familiarity of each upload. One of no garment has no type."
    add("describe", answerer.describe, schemas.Describe, list[Appearance], text)
    text = "Encodes photos once, for you to keep. To correct a type, encode again with it."
    add("encode", answerer.encode, schemas.Describe, list[schemas.Encoded], text)
    for use, request_type in _USES.items():
        method = getattr(Stylist, use)
        returned = get_type_hints(method)["return"]
        reply_type = list[Offer] if returned is Offers else returned
        add(use, functools.partial(answerer.answer, use), request_type, reply_type, method.__doc__)


def _refuse(detail: str) -> Response:
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")


async def _bad_input(request: Request, error: Exception) -> Response:
    return _refuse(str(error))


async def _bad_request(request: Request, error: Any) -> Response:
    """FastAPI's own reply would echo the upload."""
    if request.method == "POST" and "json" not in request.headers.get("content-type", ""):
        return _refuse("send JSON, with Content-Type: application/json")
    return _refuse("; ".join(map(_fault, error.errors()[:5])))


def _fault(error: dict[str, Any]) -> str:
    place, message = ".".join(map(str, error["loc"][1:])) or "the body", error["msg"]
    if error["type"] == "too_long":
        message = "at most {max_length} items, not {actual_length}".format(**error["ctx"])
    return f"{place}: {message}"


def _open_paths() -> set[str]:
    """What needs no key: the page, which asks for it, and the API's description."""
    files = [path.relative_to(_PAGE).as_posix() for path in _PAGE.rglob("*")]
    return {f"/{name}" for name in ("", "docs/", "health", "openapi.json", *files)}


def _origin(text: str) -> str:
    """As a browser sends it."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", text.lower().rstrip("/"))
    if not re.fullmatch(r"https?://[^/*?#@\s]+", origin):
        raise InputError(f"{text!r} is no origin. Give one such as https://shop.example")
    return origin
