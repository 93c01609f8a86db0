import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import FIXTURES, TINY
from safetensors.numpy import save_file
from scipy.signal import correlate

from data_builders import InputError
from neural_stylist_jax.backbones import BACKBONES, weights
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.layers import hardware, quantized
from neural_stylist_jax.layers.convolving import Convolution, max_pool
from neural_stylist_jax.layers.precision import exact

Y, X = np.mgrid[:224, :224]
PIXELS = np.stack([X * Y // 97, 3 * X + Y, (X - 112) ** 2 // 40 + 2 * Y], -1).astype(np.uint8)


def levels(backbone, source, pixels):
    features = make_encoder(backbone, source, Preprocessing()).apply(pixels[None])[0]
    return np.split(features, np.cumsum(backbone.widths)[:-1])


def published(name):
    try:
        return weights.pin(BACKBONES[name].weights)
    except InputError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "siglip"])
def test_activations_match_pytorch(name):
    """The fixture holds 16 evenly spaced channels of each pooled level for PIXELS, computed with
    the same weights by ResNetModel and SiglipVisionModel of transformers 5.27 on PyTorch 2.13."""
    backbone, source = BACKBONES[name](), published(name)
    expected = json.loads((FIXTURES / "activations.json").read_text())[name]
    for level, reference in zip(levels(backbone, source, PIXELS), expected, strict=True):
        np.testing.assert_allclose(level[:: len(level) // 16], reference, atol=2e-4)


def test_the_cut_resnet_has_the_first_three_stages_of_the_whole():
    source = published("resnet18")
    weights.check_layout(BACKBONES["resnet18_cut"](), source)
    whole, cut = (
        levels(BACKBONES[name](), source, PIXELS) for name in ("resnet18", "resnet18_cut")
    )
    np.testing.assert_allclose(np.concatenate(cut[1:]), np.concatenate(whole[:3]), atol=1e-5)


@pytest.mark.parametrize(("name", "error"), [("siglip", 0.01), ("resnet50", 0.03)])
def test_bfloat16_stays_close(name, error):
    source = published(name)
    exact, rounded = (levels(BACKBONES[name](x), source, PIXELS) for x in ("float32", "bfloat16"))
    for a, b in zip(exact, rounded, strict=True):
        assert 0 < np.linalg.norm(a - b) < error * np.linalg.norm(a)


def test_one_token_in_int8_gives_what_it_does_among_others():
    x = jax.random.normal(jax.random.key(0), (1, 5, 768))
    weights = quantized.quantized(x[0].T, 0)
    alone, among = quantized.product(x[:, :1], *weights), quantized.product(x, *weights)
    np.testing.assert_allclose(alone, among[:, :1], rtol=1e-6)


def test_int8_stays_close_and_is_the_same_in_a_gpus_form(monkeypatch):
    source, found = published("siglip"), []
    for on_cpu in (False, True):
        monkeypatch.setattr(hardware, "on_cpu", lambda on_cpu=on_cpu: on_cpu)
        x = jax.random.normal(jax.random.key(0), (2, 3, 64))
        found.append(quantized.product(x, *quantized.quantized(x[0].T, 0)))
    np.testing.assert_array_equal(*found)
    monkeypatch.undo()
    exact, rounded = (levels(BACKBONES["siglip"](x), source, PIXELS) for x in ("float32", "int8"))
    for a, b in zip(exact, rounded, strict=True):
        assert 0 < np.linalg.norm(a - b) < 0.2 * np.linalg.norm(a)


def test_the_text_tower_matches_pytorch():
    """Every 48th channel of SiglipTextModel's output, by transformers 5.27 on PyTorch 2.14."""
    encoder = TextEncoder.find(published("siglip"))
    expected = json.loads((FIXTURES / "activations.json").read_text())["siglip text"]
    vectors = encoder(encoder.tokens(list(expected)))
    np.testing.assert_allclose(vectors[:, ::48], list(expected.values()), atol=2e-4)
    assert encoder.tokens(["red " * 100])[0, -1] == encoder.tokenizer.eos_id()


def test_a_damaged_tokenizer_is_named(tmp_path):
    table = {"text_model.embeddings.token_embedding.weight": np.zeros((32_000, 1), np.float32)}
    save_file(table, tmp_path / "model.safetensors")
    (tmp_path / "spiece.model").write_text("version https://git-lfs")
    with pytest.raises(InputError, match="spiece.model is no SentencePiece model"):
        TextEncoder.find(str(tmp_path))


def test_weights_without_a_tokenizer_or_a_tower_have_no_text_encoder(tmp_path):
    for name in ("text_model.embeddings.token_embedding.weight", "vision_model.head.probe"):
        save_file({name: np.zeros((32_000, 1), np.float32)}, tmp_path / "model.safetensors")
        assert TextEncoder.find(str(tmp_path)) is None


def test_vgg13_loads_the_published_layout_from_a_folder(tmp_path):
    rng, tensors, before = np.random.default_rng(0), {"head.fc.bias": np.zeros(1000, np.float32)}, 3
    positions, widths = (0, 2, 5, 7, 10, 12, 15, 17, 20, 22), np.repeat([64, 128, 256, 512, 512], 2)
    for position, width in zip(positions, widths, strict=True):
        tensors[f"features.{position}.weight"] = rng.normal(
            0, (4.5 * before) ** -0.5, (width, before, 3, 3)
        ).astype(np.float32)
        tensors[f"features.{position}.bias"] = rng.normal(0, 0.1, width).astype(np.float32)
        before = width
    save_file(tensors, tmp_path / "model.safetensors")
    backbone = BACKBONES["vgg13"]()
    ours = levels(backbone, weights.load(backbone, str(tmp_path)), PIXELS[:32, :32])

    x = ((PIXELS[:32, :32] / 255 - backbone.mean) / backbone.std).transpose(2, 0, 1)
    for position in positions[:4]:  # The first level, channels first as in PyTorch.
        framed, name = np.pad(x, ((0, 0), (1, 1), (1, 1))), f"features.{position}"
        x = np.concatenate(
            [correlate(framed, kernel, "valid", "fft") for kernel in tensors[f"{name}.weight"]]
        )
        x = np.maximum(x + tensors[f"{name}.bias"][:, None, None], 0)
        if position % 5:
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max((2, 4))
    np.testing.assert_allclose(ours[0], x.mean((1, 2)), atol=1e-4)
    with pytest.raises(InputError, match="not ResNet18 weights"):
        weights.load(BACKBONES["resnet18"](), str(tmp_path))


def test_an_unreachable_hub_says_what_to_do(monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match="--weights=FOLDER"):
        weights.pin("timm/resnet50.tv_in1k")


def tiny_file(folder, seed=0, **more):
    rng, tensors, before = np.random.default_rng(seed), {"fc.bias": np.zeros(9)}, 3
    for n, width in enumerate(BACKBONES["tiny"].widths):
        side = 3 if n else 1
        tensors[f"conv{n}.weight"], before = rng.normal(0, 0.1, (width, before, side, side)), width
        for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            tensors[f"bn{n}.{name}"] = np.ones(width)
    folder.mkdir()
    save_file(tensors | more, folder / "model.safetensors")
    return folder / "model.safetensors"


def test_a_deeper_networks_weights_are_refused(cli, tmp_path):
    tiny_file(tmp_path / "deep", **{"conv4.weight": np.ones(3)})
    training = "train", "--dataset=sketches/small", f"--workdir={tmp_path / 'run'}"
    given = f"--weights={tmp_path / 'deep'}"
    assert "1 tensors would go unused: conv4.weight" in cli.error(*training, *TINY, given)
    assert "timm/resnet50.tv_in1k" in cli.error(*training, "--backbone=resnet50", given)


def test_an_offline_node_uses_a_run_with_a_copy_of_its_weights(cli, shop, tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    file, run = tiny_file(tmp_path / "revision"), f"--workdir={tmp_path / 'run'}"
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: str(file))
    cli("train", f"--source={shop}", *TINY, "--model=sat", "--weights=someone/tiny", run)
    score = "score", run, shop / "images" / "top-0.png", shop / "images" / "bag-60.png"
    online = cli.json(*score), cli.json("evaluate", run)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert "--weights=FOLDER" in cli.error(*score)
    copy, cold = f"--weights={file.parent}", f"--cache_dir={tmp_path / 'cache'}"
    assert (cli.json(*score, copy), cli.json("evaluate", run, copy, cold)) == online
    other = tiny_file(tmp_path / "other", seed=1)
    assert "is not someone/tiny@revision" in cli.error(*score, f"--weights={other}")


def test_an_accelerators_padded_batches_give_the_same_features(monkeypatch):
    backbone = BACKBONES["tiny"]()
    pixels = np.random.default_rng(0).integers(256, size=(300, 32, 32, 3), dtype=np.uint8)
    encoder = make_encoder(backbone, backbone.init(jax.random.key(0), pixels[:1]), Preprocessing())
    one_by_one = encoder.apply(pixels)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for count in (3, 300):
        np.testing.assert_allclose(encoder.apply(pixels[:count]), one_by_one[:count], atol=1e-5)


@pytest.mark.parametrize("side", [7, 8])
def test_the_sliced_max_pool_equals_the_plain_one(side):
    x = np.random.default_rng(0).random((2, side, side, 3), np.float32)
    (ours, back), (theirs, their_back) = (
        jax.vjp(functools.partial(max_pool, sliced=sliced), jnp.array(x))
        for sliced in (True, False)
    )
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(back(ours), their_back(ours), rtol=1e-6)


@pytest.mark.parametrize(("size", "stride", "side"), [(1, 1, 5), (1, 2, 5), (3, 1, 2), (3, 2, 3)])
def test_the_sliced_convolution_equals_the_plain_one(size, stride, side):
    x = jax.random.normal(jax.random.key(0), (2, side, side, 3))
    ours, theirs = (Convolution(4, size, stride, "float32", sliced) for sliced in (True, False))
    variables = ours.init(jax.random.key(1), x)
    np.testing.assert_allclose(ours.apply(variables, x), theirs.apply(variables, x), atol=1e-5)


def test_batch_norm_in_the_kernel_gives_the_same_features_and_gradients():
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    fresh = BACKBONES["tiny"]().init(jax.random.key(0), pixels)
    variables = jax.tree.map(
        lambda x: x + 0.1 * jax.random.uniform(jax.random.key(1), x.shape), fresh
    )

    def found(trains):
        network = BACKBONES["tiny"](trains=trains)
        return jax.jit(exact(jax.value_and_grad(lambda v: network.apply(v, pixels).mean())))(
            variables
        )

    for ours, theirs in zip(*(jax.tree.leaves(found(x)) for x in (True, False)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
