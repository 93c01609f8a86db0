"""The builders, used as any other TFDS builder is."""

import pickle
import shutil

import grain
import pytest
import small_catalog
import tensorflow_datasets as tfds
from absl.flags import FLAGS

import data_builders
from data_builders import InputError
from data_builders.sketches import Sketches


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    data_builders.register()
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def test_tfds_own_arguments_work(data_dir):
    builder = Sketches(
        config=Sketches.BUILDER_CONFIGS[1], version="1.0.0", file_format="array_record"
    )
    builder.download_and_prepare()
    assert builder.data_path.is_relative_to(data_dir)
    assert builder.info.splits["train"].num_examples == 192
    assert len(tfds.data_source("sketches/small:1.*.*", split="train[:50%]")) == 96
    assert pickle.loads(pickle.dumps(builder)).data_dir == builder.data_dir


def test_another_file_format_has_a_folder_of_its_own(source):
    usual, parquet = (
        tfds.builder("catalog", source=source, file_format=name) for name in (None, "parquet")
    )
    for builder in (usual, parquet):
        builder.download_and_prepare()
    with pytest.raises(InputError, match="give it to the builder"):
        usual.download_and_prepare(file_format="parquet")
    assert list(parquet.data_path.glob("*.parquet*"))
    assert usual.as_data_source("test")[0]["id"] == parquet.as_data_source("test")[0]["id"] == b"2"


def test_manual_dir_is_the_source_and_is_needed_only_once(source, data_dir):
    def titles(manual_dir=None):
        settings = manual_dir and {
            "download_config": tfds.download.DownloadConfig(manual_dir=manual_dir)
        }
        items = tfds.data_source("catalog", split="items", download_and_prepare_kwargs=settings)
        return items[1]["title"]

    with pytest.raises(InputError, match="downloads/manual is not a catalog source"):
        titles()
    assert titles(source) == b"Jeans"
    (source / "items.csv").write_text(small_catalog.ITEMS.replace("Jeans", "Chinos"), "utf-8")
    assert titles(source) == b"Chinos"
    shutil.rmtree(source)
    assert titles() == b"Chinos"


def test_other_options_do_not_find_the_data_of_a_manual_dir(source):
    manual = tfds.download.DownloadConfig(manual_dir=source)
    tfds.builder("catalog").download_and_prepare(download_config=manual)
    with pytest.raises(InputError, match="downloads/manual is not a catalog source"):
        tfds.builder("catalog", disjoint=True).download_and_prepare()


def test_outfits_come_with_their_photos(source):
    builder = small_catalog.builder(source)
    with pytest.raises(InputError, match="not prepared yet"):
        builder.as_outfits("test")
    builder.download_and_prepare()
    (outfit,) = builder.as_outfits("test")
    assert (outfit["id"], outfit["label"]) == ("2", "bad")
    found = [(item["id"], item["type"], item["image"][0, 0].tolist()) for item in outfit["items"]]
    assert found == [("007", "top", [255, 0, 0]), ("ß", "shoes", [0, 0, 0])]
    with pytest.raises(InputError, match="unknown split 'validation'"):
        builder.as_outfits("validation")
    with pytest.raises(InputError, match="needs the array_record format"):
        small_catalog.builder(source, file_format="parquet").as_outfits("test")


def test_grains_workers_read_a_builder_whose_source_is_gone(shop, tmp_path):
    FLAGS.mark_as_parsed()
    builder = tfds.builder("catalog", source=shutil.copytree(shop, tmp_path / "shop"))
    builder.download_and_prepare()
    shutil.rmtree(tmp_path / "shop")
    for source in (builder.as_data_source("test"), builder.as_outfits("test")):
        expected = [source[n]["id"] for n in range(len(source))]
        sampler = grain.samplers.SequentialSampler(len(source))
        loader = grain.DataLoader(data_source=source, sampler=sampler, worker_count=2)
        assert [outfit["id"] for outfit in loader] == expected and len(expected) == 24
