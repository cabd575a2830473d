from unittest import mock

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

from adrnn_jax.vision import pictures
from adrnn_jax.vision.pictures import levels_of, load_mask, load_picture, open_drawing, open_picture

GREYS = np.uint8([[0, 1, 40], [90, 200, 255]])


def grey(image):
    return np.asarray(image)[..., 0]


def saved(values, file):
    Image.fromarray(values).save(file)
    return file


@pytest.mark.parametrize("greys", [GREYS, GREYS // 8, GREYS.clip(0, 1)])
def test_the_scale_is_that_of_the_type_however_dark_the_picture(greys, tmp_path):
    wide = greys.astype(np.uint16) * 257
    files = [saved(wide, tmp_path / name) for name in ("a.png", "a.tif", "a.pgm")]
    floats = saved(np.float32(greys / 255), tmp_path / "floats.tif")
    for source in [greys, greys[..., None].repeat(3, 2), greys / 255, wide, *files, floats]:
        assert_array_equal(grey(open_picture(source)), greys)


def test_other_numbers_run_to_1_or_to_255():
    for source in (GREYS.astype(float), GREYS.astype(int)):
        assert_array_equal(grey(open_picture(source)), GREYS)
    for source in (GREYS > 50, np.int64(GREYS > 50)):
        assert_array_equal(grey(open_picture(source)), 255 * (GREYS > 50))


def test_a_data_set_gives_its_scale_to_all_but_8_bit_pictures(tmp_path):
    dim, bright = (
        saved(GREYS.astype(np.uint16) * gain, tmp_path / f"{gain}.png") for gain in (2, 15)
    )
    assert levels_of([GREYS]) is None
    levels = levels_of([dim, GREYS, bright])
    assert levels == (0, 4095)
    assert_allclose(grey(open_picture(dim, levels=levels)), GREYS / 8, atol=1)
    assert_array_equal(grey(open_picture(GREYS, levels=levels)), GREYS)


def test_values_with_no_scale_are_refused_and_never_wrapped(tmp_path):
    signed = saved(np.int32([[-1000, -500, -100, 0, 500, 1000]]), tmp_path / "signed.tif")
    with pytest.raises(ValueError, match=r"signed\.tif: has values from -1000 to 1000"):
        open_picture(signed)
    for image in (open_picture(signed, levels=levels_of([signed])), open_drawing(signed)):
        assert (np.diff(grey(image).astype(int)) > 0).all()
    with pytest.raises(ValueError, match="NaN"):
        open_drawing(saved(np.float32([[np.nan, 0.5]]), tmp_path / "nan.tif"))


@pytest.mark.parametrize("white", [np.uint8(1), np.uint16(1), np.uint16(4095), np.float32(700)])
def test_a_drawing_keeps_its_contrast_in_any_type(white):
    assert_array_equal(grey(open_drawing((GREYS > 50) * white)), 255 * (GREYS > 50))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_orientation_is_turned_as_pillow_turns_it(suffix, tmp_path):
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        Image.fromarray(GREYS).save(file := tmp_path / f"a.{suffix}", exif=exif)
        with file.open("rb") as content, Image.open(content) as stored:
            assert_array_equal(grey(open_picture(file)), ImageOps.exif_transpose(stored))


def test_an_odd_exif_tag_does_not_matter(tmp_path):
    orientation = b"\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"
    resolution_as_text = b"\x01\x1a\0\x02\0\0\0\x03" + b"72\0\0"
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + orientation + resolution_as_text + bytes(4)
    Image.fromarray(GREYS).save(tmp_path / "a.jpg", exif=exif)
    assert open_picture(tmp_path / "a.jpg").size == (2, 3)


def tiff(values, **options):
    return imagecodecs.tiff_encode(values.copy(), photometric="rgb", **options)  # it swaps in place


TWELVE_BITS = np.random.default_rng(0).integers(0, 4096, (5, 6, 3), np.uint16)
DEEP = {
    "png": imagecodecs.png_encode,
    "tiff": tiff,
    "lzw": lambda x: tiff(x, compression="lzw"),
    "big_endian": lambda x: tiff(x, byteorder=">"),
    "planar": lambda x: tiff(np.moveaxis(x, -1, 0), planarconfig="separate"),
}


def with_alpha(values, alpha):
    return np.dstack([values, np.full(values.shape[:2], alpha, np.uint16)])


@pytest.mark.parametrize("alpha", [None, 65535, 13107])
@pytest.mark.parametrize("kind", DEEP)
def test_16_bit_colour_keeps_its_low_byte_and_alpha_its_own_scale(kind, alpha, tmp_path):
    values = with_alpha(TWELVE_BITS, alpha) if alpha else TWELVE_BITS
    (file := tmp_path / "a").write_bytes(DEEP[kind](values))
    assert_array_equal(load_picture(file), values)
    assert levels_of([file]) == (0, 4095)
    opacity = (alpha or 65535) / 65535
    for image, white in [
        (open_picture(file, "black", (0, 4095)), 4095),
        (open_picture(file, "black"), 65535),
        (open_drawing(file, "black"), TWELVE_BITS.max()),
    ]:
        assert_allclose(image, TWELVE_BITS / white * 255 * opacity, atol=1)


def test_other_ways_to_store_a_16_bit_alpha_or_none(tmp_path):
    def loaded(content):
        (tmp_path / "a").write_bytes(content)
        return load_picture(tmp_path / "a")

    greys = TWELVE_BITS[..., :1]
    assert_array_equal(
        loaded(imagecodecs.png_encode(with_alpha(greys, 9))), with_alpha(greys.repeat(3, 2), 9)
    )
    fifth = with_alpha(TWELVE_BITS, 13107)
    assert_array_equal(loaded(tiff(fifth, extrasample=1)), with_alpha(5 * TWELVE_BITS, 13107))
    assert_array_equal(loaded(tiff(fifth, extrasample=0)), TWELVE_BITS)


def test_16_bit_colour_is_turned_as_8_bit_colour_is(tmp_path):
    shallow = (TWELVE_BITS >> 4).astype(np.uint8)
    deep = imagecodecs.png_encode(shallow.astype(np.uint16) * 257)
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        Image.fromarray(shallow).save(tmp_path / "8.png", exif=exif)
        with (tmp_path / "16.png").open("wb") as file:
            file.write(deep[:33])  # the signature and the header
            PngImagePlugin.putchunk(file, b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
            file.write(deep[33:])
        assert_array_equal(open_picture(tmp_path / "16.png"), open_picture(tmp_path / "8.png"))


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_16_bit_colour_that_is_cut_short_is_refused(kind, tmp_path):
    (tmp_path / "cut").write_bytes(DEEP[kind](TWELVE_BITS)[:-60])
    with pytest.raises(ValueError, match="cut: not a readable picture"):
        open_picture(tmp_path / "cut")


def test_the_classes_of_a_16_bit_colour_mask_stay_apart(tmp_path):
    def mask(*colours):
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.uint16([colours])))
        return np.asarray(load_mask(tmp_path / "a.png"))[0].tolist()

    assert mask((0, 0, 0), (1, 1, 1), (65535, 0, 0)) == [[0, 0, 0], [1, 1, 1], [255, 0, 0]]
    with pytest.raises(ValueError, match="would merge"):
        mask((1000, 0, 0), (1001, 0, 0))


def test_levels_come_from_every_picture_and_decode_no_8_bit_one(tmp_path, monkeypatch):
    plain, deep = saved(GREYS, tmp_path / "8.png"), saved(np.uint16([[900]]), tmp_path / "16.png")
    monkeypatch.setattr(pictures, "load_picture", load := mock.Mock(wraps=load_picture))
    assert levels_of([plain] * 301 + [deep, tmp_path / "missing.png"]) == (0, 1023)
    load.assert_called_once_with(deep)


@pytest.mark.parametrize("suffix", ["ppm", "jp2"])
def test_16_bit_colour_keeps_its_low_byte_in_other_formats(tmp_path, suffix):
    values = np.random.default_rng(0).integers(2**16, size=(4, 5, 3), dtype=np.uint16)
    content = {
        "ppm": b"P6 5 4 65535\n" + values.astype(">u2").tobytes(),
        "jp2": imagecodecs.jpeg2k_encode(values, codecformat="jp2"),
    }
    (path := tmp_path / f"deep.{suffix}").write_bytes(content[suffix])
    assert np.array_equal(load_picture(path), values)
    Image.fromarray(shallow := np.uint8(values >> 8)).save(path)
    assert np.array_equal(load_picture(path), shallow)
