"""The API's requests and replies, and its limits."""

import base64
import binascii
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from data_builders.errors import InputError
from data_builders.limits import MAX_ITEMS

__all__ = ["MAX_BODY_BYTES", "MAX_COUNT", "MAX_PHOTO_BYTES", "MAX_WARDROBE"]

MAX_PHOTO_BYTES = 30_000_000
MAX_BODY_BYTES = 100_000_000
MAX_WARDROBE = 64
MAX_COUNT = 20

Name = Annotated[str, Field(max_length=500)]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT, description="How many outfits to offer.")]
Familiarity = Annotated[
    float | None, Field(description="From 1, like the training photos, to 0. Null in format 1.")
]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Upload(_Request):
    """A photo. It is used for this request and then forgotten."""

    item_id: Name = Field(description="Your name for it in the reply.")
    type: Name = Field("", description="Left out, it is guessed from the photo.")
    photo: str = Field(description="The image file, in base64.")

    def data(self) -> bytes:
        if len(self.photo) // 4 * 3 > MAX_PHOTO_BYTES:
            raise InputError(f"{self.item_id}: over the limit of {MAX_PHOTO_BYTES:,} bytes a photo")
        try:
            return base64.b64decode(self.photo)
        except (binascii.Error, ValueError):
            raise InputError(f"{self.item_id}: the photo is not base64") from None


class Describe(_Request):
    uploads: list[Upload] = Field(max_length=MAX_ITEMS + MAX_WARDROBE)


class Check(_Request):
    outfit: list[Name] = Field(
        max_length=MAX_ITEMS, description="Ids of catalogue items and of uploads."
    )
    uploads: list[Upload] = Field(
        [],
        max_length=MAX_ITEMS + MAX_WARDROBE,
        description="Those not in the outfit are the wardrobe.",
    )
    aspect: Literal["overall", "color"] = "overall"


class Searching(Check):
    source: Literal["both", "catalog", "wardrobe"] = Field(
        "both", description="Where candidates come from."
    )
    where: dict[Name, Annotated[list[Name], Field(max_length=100)]] = Field(
        {}, max_length=20, description="Allowed values, by shown column."
    )


class Recommend(Searching):
    locked: list[Name] = Field([], max_length=MAX_ITEMS, description="Items that must stay.")
    max_swaps: int = Field(2, ge=0, le=MAX_ITEMS)
    threshold: float = Field(0.9, ge=0, le=1)


class Similar(Searching):
    count: Count = 3


class Complete(Similar):
    types: list[Name] = Field(
        [], max_length=MAX_ITEMS, description="Types to add; by default the usual ones."
    )
    color: Name = Field("", description="A name or hex value, for the first type added.")


class Swap(Similar):
    remove: Name
    to_type: Name = ""


class Cart(Check):
    count: Count = 3


class Item(BaseModel):
    item_id: str
    type: str
    type_guessed: bool
    title: str
    owned: bool
    familiarity: Familiarity


class Product(Item):
    columns: dict[str, str] = Field(description="Those that the shop shows.")


class Appearance(BaseModel):
    item_id: str
    type: str | None
    type_guessed: bool
    color: str | None
    familiarity: Familiarity
    instead: str | None = Field(description="What the photo shows, if no garment.")


class Verdict(BaseModel):
    score: float
    level: str
    probabilities: dict[str, float]
    items: Sequence[Item]


class Blamed(Item):
    blame: float
    levels: dict[str, float]


class Pair(BaseModel):
    items: list[str]
    blame: float


class Diagnosis(Verdict):
    items: list[Blamed]
    pairs: list[Pair]
    factor: str | None
    reason: str


class Swapped(BaseModel):
    remove: str
    add: str
    score: float


class Repair(BaseModel):
    score_before: float
    score_after: float
    level_before: str
    level_after: str
    swaps: list[Swapped]
    stopped: Literal["threshold", "max_swaps", "no_gain"]
    items: list[Item]


class Offer(Verdict):
    missing: list[str]


class Info(BaseModel):
    types: list[str]
    usual: list[str]  # The commonest shape of outfit.
    levels: list[str]
    aspects: list[str]
    guesses_types: bool
    filters: dict[str, list[str]]
