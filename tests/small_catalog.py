"""A catalogue of three items and two outfits, which tests change one thing of."""

from PIL import Image

from data_builders import make_builder

ITEMS = "item_id,image,type,title\n007,pics/a.png,top,Añil shirt\n"
ITEMS += "7,pics/b.png,bottom,Jeans\nß,pics/é.png,shoes,\n"
OUTFITS = "outfit_id,item_id,split,label\n1,007,train,good\n1,7,train,good\n"
OUTFITS += "2,007,test,bad\n2,ß,test,bad\n"


def write(folder):
    (folder / "shop" / "pics").mkdir(parents=True)
    for name, color in zip("abé", ("red", "blue", "black"), strict=True):
        Image.new("RGB", (8, 8), color).save(folder / "shop" / "pics" / f"{name}.png")
    (folder / "shop" / "items.csv").write_text(ITEMS, "utf-8")
    (folder / "shop" / "outfits.csv").write_text(OUTFITS, "utf-8")
    return folder / "shop"


def builder(source, **options):
    return make_builder("catalog", source, data_dir=source.parent / "data", **options)
