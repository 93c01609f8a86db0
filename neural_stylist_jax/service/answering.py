"""From a request to a `Stylist`'s answer."""

import base64
import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_builders.errors import InputError
from data_builders.tables import clean
from neural_stylist_jax.service import schemas
from neural_stylist_jax.service.shop import small_jpeg
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.clothes import Clothes
from neural_stylist_jax.stylist.results import Appearance
from neural_stylist_jax.stylist.sealing import Sealer

__all__ = ["Answerer"]

_PREVIEW = 512  # Pixels: enough to encode the photo again from.


def _loose(uploads: Sequence[schemas.Photo]) -> list[tuple[str, bytes]]:
    return [(upload.type, upload.data()) for upload in uploads]


def _ids(uploads: Sequence[schemas.Upload]) -> list[str]:
    return [upload.item_id for upload in uploads]


class Answerer:
    def __init__(self, stylist: Stylist, catalog: Catalog):
        self.stylist, self.catalog, self.sealer = stylist, catalog, Sealer(stylist.run)
        self._owned = catalog.subset(np.flatnonzero(catalog.owned))

    def describe(self, request: schemas.Describe) -> list[Appearance]:
        return self.stylist.describe(_loose(request.uploads), ids=_ids(request.uploads))

    def encode(self, request: schemas.Describe) -> list[schemas.Encoded]:
        own = self.stylist.photos(_loose(request.uploads), _ids(request.uploads))
        previews = (base64.b64encode(small_jpeg(x.read(), _PREVIEW)).decode() for x in own.entries)
        return [
            {**entry.shown(), "encoded": text, "preview": preview}
            for entry, text, preview in zip(
                own.entries, self.sealer.seal(own), previews, strict=True
            )
        ]

    def answer(self, use: str, request: schemas.Check) -> Any:
        """An id is only ever looked up among the catalogue and this request's uploads."""
        outfit = [clean(item) for item in request.outfit]
        searching = request if isinstance(request, schemas.Searching) else None
        own = self._own([x for x in request.uploads if searching or clean(x.item_id) in outfit])
        listed = self.catalog.take({self.catalog.find(x) for x in outfit if x not in own.number})
        worn = self.stylist.wear(outfit, listed.joined(own), least=0)
        catalog = self.catalog
        if searching:
            unworn = own.take(n for name, n in own.number.items() if name not in outfit)
            catalog = self._candidates(Catalog.of(unworn), searching)
        options = request.model_dump(exclude={"outfit", "uploads", "source", "where"})
        return getattr(self.stylist, use)(worn, catalog, **options)

    def _own(self, uploads: Sequence[schemas.Upload]) -> Clothes:
        for name, count in collections.Counter(map(clean, _ids(uploads))).items():
            if count > 1 or name in self.catalog.number:
                raise InputError(f"the upload's id {name!r} is taken")
        photos = [upload for upload in uploads if isinstance(upload, schemas.Photo)]
        sealed = [upload for upload in uploads if isinstance(upload, schemas.Sealed)]
        if len(photos) > schemas.MAX_PHOTOS:
            raise InputError(
                f"over the limit of {schemas.MAX_PHOTOS} photos a request. Send them to `encode`."
            )
        opened = self.sealer.open([upload.encoded for upload in sealed], _ids(sealed))
        return opened.joined(self.stylist.photos(_loose(photos), _ids(photos)))

    def _candidates(self, wardrobe: Catalog, request: schemas.Searching) -> Catalog:
        if request.source == "wardrobe":
            return self._owned + wardrobe
        shop = self.catalog.where(**request.where)
        if request.source == "catalog":
            return shop.offering(~shop.owned)
        return shop + wardrobe if len(wardrobe) else shop
