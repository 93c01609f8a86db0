"""The words that a photo is matched against. A run stores their vectors, with the words."""

__all__ = ["COLORS", "GARMENTS", "METALS", "OTHER_THINGS", "PLAIN", "PRINTS", "STAPLES"]


def _listed(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


# By family. A catalogue that lacks a garment types it like the rest of its family.
GARMENTS = {
    "top": _listed(
        "t-shirt, long-sleeved t-shirt, polo shirt, shirt, blouse, tank top, camisole top,"
        " crop top, undershirt, sweater, turtleneck, sweatshirt, hoodie, cardigan, bodysuit"
    ),
    "outerwear": _listed(
        "jacket, blazer, coat, trench coat, puffer jacket, parka, leather jacket, denim jacket,"
        " waistcoat"
    ),
    "bottom": _listed(
        "trousers, jeans, leggings, sweatpants, shorts, denim shorts, skirt, mini skirt, long skirt"
    ),
    "dress": _listed("dress, long dress, summer dress, evening gown, jumpsuit, dungarees"),
    "shoes": _listed(
        "shoes, sneakers, boots, ankle boots, sandals, high heels, loafers, ballet flats, slippers"
    ),
    "bag": _listed("handbag, shoulder bag, tote bag, clutch bag, backpack, wallet"),
    "accessory": _listed(
        "hat, baseball cap, beanie, scarf, gloves, belt, necktie, sunglasses, earrings, necklace,"
        " bracelet, ring, watch, hair clip, socks"
    ),
    "underwear": _listed("bra, underpants, swimsuit, bikini, pyjamas"),
}

# As cloth looks in a photo, which is duller than the colour of the same name on a screen.
COLORS = {
    "black": (28, 28, 30),
    "grey": (135, 135, 138),
    "white": (238, 237, 233),
    "beige": (208, 188, 162),
    "brown": (120, 80, 55),
    "red": (195, 40, 45),
    "burgundy": (100, 30, 45),
    "pink": (228, 150, 172),
    "orange": (228, 118, 48),
    "yellow": (230, 198, 70),
    "green": (75, 128, 85),
    "blue": (85, 125, 185),
    "navy": (34, 42, 70),
    "purple": (125, 85, 155),
    "gold": (200, 168, 108),
    "silver": (190, 190, 192),
}
METALS = ("gold", "silver")  # A palette cannot tell them from cloth.
PLAIN = "plain"
# Each print's name, and the words for it in titles.
PRINTS = {
    PLAIN: _listed("plain, solid"),
    "striped": _listed("striped, stripe, stripes, pinstripe"),
    "dotted": _listed("dotted, dot, dots, polka, spotted"),
    "checked": _listed("checked, check, checkered, plaid, tartan, gingham, houndstooth"),
    "floral": _listed("floral, flower, flowers, flowered"),
    "animal-print": _listed("leopard, zebra, snake, animal"),
    "patterned": _listed("patterned, pattern, printed, print, geometric, paisley"),
}
# Each of these is paired with each colour and print to find its vector.
STAPLES = _listed(
    "t-shirt, shirt, sweater, jacket, trousers, skirt, dress, shoes, handbag, hat, earrings"
)

# What people photograph by mistake, as a refusal names it.
OTHER_THINGS = _listed(
    "a cat, a dog, a bird, a horse, a wild animal, a face, a crowd, a receipt, a page of text,"
    " a screenshot, a chart, a logo, a map, a meal, a drink, fruit, a flower, a plant,"
    " a landscape, the sky, the sea, outer space, a building, a street, a room, furniture,"
    " a vehicle, a machine, a phone, a computer, a book, a toy, coins, a bare floor, a carpet,"
    " a bare wall, an empty bed, grass, gravel, a microscope image, random noise, a blur"
)
