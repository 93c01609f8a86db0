"""The words that a photo is matched against. A run stores their vectors, with the words."""

__all__ = [
    "COLORS",
    "FABRICS",
    "FEW_STAPLES",
    "GARMENTS",
    "METALS",
    "MOODS",
    "OTHER_THINGS",
    "PLAIN",
    "PRINTS",
    "SHADES",
    "STAPLES",
]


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
# The trade's finer names: the colour that each is a shade of, and how it looks.
SHADES = {name: (name, rgb) for name, rgb in COLORS.items()} | {
    "charcoal": ("grey", (68, 68, 72)),
    "light grey": ("grey", (195, 195, 196)),
    "cream": ("white", (236, 228, 210)),
    "sand": ("beige", (200, 180, 148)),
    "taupe": ("beige", (150, 135, 120)),
    "nude": ("beige", (222, 188, 170)),
    "camel": ("brown", (178, 132, 86)),
    "tan": ("brown", (160, 105, 60)),
    "chocolate": ("brown", (72, 48, 38)),
    "pale pink": ("pink", (236, 205, 205)),
    "fuchsia": ("pink", (210, 45, 125)),
    "coral": ("pink", (238, 115, 100)),
    "rust": ("orange", (165, 80, 45)),
    "mustard": ("yellow", (200, 150, 45)),
    "khaki": ("green", (108, 104, 76)),
    "bottle green": ("green", (32, 68, 55)),
    "mint": ("green", (180, 215, 190)),
    "lime": ("green", (185, 205, 85)),
    "light blue": ("blue", (165, 192, 222)),
    "turquoise": ("blue", (60, 170, 180)),
    "teal": ("blue", (30, 100, 110)),
    "lilac": ("purple", (190, 165, 210)),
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

# And each shade, fabric and mood with these, which is quicker.
FEW_STAPLES = _listed("top, skirt, shoes, bag")
FABRICS = _listed(
    "denim, leather, suede, knitted, wool, satin, linen, cotton, lace, velvet, corduroy, sequin,"
    " fur, tweed, straw, jersey"
)
# Seasons, occasions and styles. A starter run takes items that share them to go together.
MOODS = _listed(
    "summer, winter, beach, warm cosy, formal, office, party, evening, casual, sporty, bohemian,"
    " minimalist, romantic, edgy rock, elegant, classic, rustic, glamorous, colourful, streetwear"
)

# What people photograph by mistake, as a refusal names it.
OTHER_THINGS = _listed(
    "a cat, a dog, a bird, a horse, a wild animal, a face, a crowd, a receipt, a page of text,"
    " a screenshot, a chart, a logo, a map, a meal, a drink, fruit, a flower, a plant,"
    " a landscape, the sky, the sea, outer space, a building, a street, a room, furniture,"
    " a vehicle, a machine, a phone, a computer, a book, a toy, coins, a bare floor, a carpet,"
    " a bare wall, an empty bed, grass, gravel, a microscope image, random noise, a blur"
)
