"""The API's requests and limits. Most replies are `stylist.results`."""

import base64
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from data_builders.errors import InputError
from data_builders.limits import MAX_ITEMS
from neural_stylist_jax.stylist.results import ShownItem
from neural_stylist_jax.wishing.parsing import MAX_WISH

__all__ = ["MAX_BODY_BYTES", "MAX_COUNT", "MAX_PHOTOS", "MAX_PHOTO_BYTES", "MAX_UPLOADS"]

MAX_PHOTO_BYTES = 30_000_000
MAX_BODY_BYTES = 100_000_000
MAX_PHOTOS = 96  # In a request.
MAX_UPLOADS = 1000  # Likewise, with those that are encoded already.
MAX_COUNT = 20

Name = Annotated[str, Field(max_length=500)]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT, description="How many outfits to offer.")]
Wish = Annotated[
    str, Field(max_length=MAX_WISH, description="In words: a summer wedding; brown suede boots.")
]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Photo(_Request):
    """A photo. It is used for this request and then forgotten."""

    item_id: Name = Field(description="Your name for it in the reply.")
    type: Name = Field("", description="Left out, it is guessed from the photo.")
    photo: str = Field(description="The image file, in base64.")

    def data(self) -> bytes:
        if len(self.photo) // 4 * 3 > MAX_PHOTO_BYTES:
            raise InputError(f"{self.item_id}: over the limit of {MAX_PHOTO_BYTES:,} bytes a photo")
        try:
            return base64.b64decode(self.photo)
        except ValueError:
            raise InputError(f"{self.item_id}: the photo is not base64") from None


class Sealed(_Request):
    """A photo as `encode` gave it, which takes no time to read again."""

    item_id: Name = Field(description="Your name for it in the reply.")
    encoded: str


def _kind_of_upload(upload: Any) -> str:
    return "sealed" if isinstance(upload, dict) and "encoded" in upload else "photo"


Upload = Annotated[
    Annotated[Photo, Tag("photo")] | Annotated[Sealed, Tag("sealed")],
    Discriminator(_kind_of_upload),
]


class Describe(_Request):
    uploads: list[Photo] = Field(max_length=MAX_PHOTOS)


class Check(_Request):
    outfit: list[Name] = Field(
        max_length=MAX_ITEMS, description="Ids of catalogue items and of uploads."
    )
    uploads: list[Upload] = Field(
        [],
        max_length=MAX_UPLOADS,
        description="Those not in the outfit are the wardrobe.",
    )
    aspect: Literal["overall", "color"] = "overall"


class Locking(Check):
    locked: list[Name] = Field([], max_length=MAX_ITEMS, description="Items that must stay.")


class Searching(Locking):
    source: Literal["both", "catalog", "wardrobe"] = Field(
        "both", description="Where candidates come from."
    )
    where: dict[Name, Annotated[list[Name], Field(max_length=100)]] = Field(
        {}, max_length=20, description="Allowed values, by shown column."
    )


class Recommend(Searching):
    wish: Wish = ""
    max_swaps: int = Field(2, ge=0, le=MAX_ITEMS)
    threshold: float = Field(0.9, ge=0, le=1)


class Similar(Searching):
    count: Count = 3


class Complete(Similar):
    types: list[Name] = Field(
        [], max_length=MAX_ITEMS, description="Types to add; by default the usual ones."
    )
    color: Name = Field("", description="A name or hex value, for the first type added.")
    wish: Wish = ""


class Swap(Similar):
    remove: Name
    to_type: Name = ""
    wish: Wish = ""


class Cart(Locking):
    count: Count = 3


class Product(ShownItem):
    """`columns` are those that the shop shows."""

    columns: dict[str, str]


class Encoded(ShownItem):
    """Send `encoded` in place of the photo from now on. `preview` is a small JPEG, in base64."""

    encoded: str
    preview: str


class Info(TypedDict):
    """`usual` is the commonest shape of outfit, and `levels` are the grades.

    What was encoded under another `encoding` must be encoded again. `stock` changes with the
    catalogue's photos.
    """

    types: list[str]
    usual: list[str]
    levels: list[str]
    aspects: list[str]
    guesses_types: bool
    caveat: str  # As in a score, or empty.
    filters: dict[str, list[str]]
    encoding: str
    stock: str
    limits: dict[str, int]
