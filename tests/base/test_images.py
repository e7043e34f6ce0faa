import base64
import io
import random

import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.images import MAX_SENT_BYTES, BadImage, HugeImage, image_of
from tests.world import picture


def opened(image):
    return PIL.Image.open(io.BytesIO(base64.b64decode(image.data)))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_a_picture_that_fits_is_sent_byte_for_byte():
    image = image_of("a.png", picture())
    assert (base64.b64decode(image.data), image.media_type, image.size) == (picture(), "image/png", "40x30 pixels")


def test_a_large_one_is_scaled_and_says_so():
    image = image_of("a.png", picture((3136, 200)))
    assert opened(image).size == (1568, 100) and image.size == "3136x200 pixels, scaled to 1568x100"


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "BMP"])
def test_another_format_becomes_one_that_every_server_takes(kind):
    image = image_of("a", picture(kind=kind))
    assert image.media_type == "image/png" and opened(image).convert("RGB").getpixel((5, 5))[0] > 250


def test_noise_is_compressed_below_the_limit():
    noise = PIL.Image.frombytes("RGB", (700, 700), random.Random(0).randbytes(700 * 700 * 3))
    image = image_of("a.png", saved(noise, "PNG", compress_level=0))
    assert image.media_type == "image/jpeg" and len(base64.b64decode(image.data)) <= MAX_SENT_BYTES


def test_a_phones_photo_is_turned_upright_and_an_icon_gets_a_margin():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    assert opened(image_of("a.jpg", saved(PIL.Image.new("RGB", (80, 40)), "JPEG", exif=exif))).size == (40, 80)
    assert opened(image_of("a.png", picture((1, 1)))).size == (28, 28)


def test_too_many_pixels_are_refused_by_the_header_alone():
    header = bytearray(picture(kind="BMP"))
    header[18:26] = (9000).to_bytes(4, "little") * 2
    with pytest.raises(HugeImage):
        image_of("a.bmp", bytes(header))


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 90), st.binary(max_size=2), st.booleans())
def test_a_damaged_file_is_refused_or_sent_as_a_picture_that_opens(kind, place, junk, is_cut):
    whole = picture(kind=kind)
    data = whole[:place] + junk + (b"" if is_cut else whole[place + len(junk) :])
    try:
        image = image_of("a", data)
    except BadImage:
        return
    assert opened(image).load()
