import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from adrnn_jax.vision.pictures import levels_of, open_drawing, open_picture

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
        with Image.open(file) as stored:
            assert_array_equal(grey(open_picture(file)), ImageOps.exif_transpose(stored))


def test_an_odd_exif_tag_does_not_matter(tmp_path):
    orientation = b"\x01\x12\0\x03\0\0\0\x01\0\x06\0\0"
    resolution_as_text = b"\x01\x1a\0\x02\0\0\0\x03" + b"72\0\0"
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x02" + orientation + resolution_as_text + bytes(4)
    Image.fromarray(GREYS).save(tmp_path / "a.jpg", exif=exif)
    assert open_picture(tmp_path / "a.jpg").size == (2, 3)
