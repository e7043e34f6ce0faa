"""A picture as a model gets it: in a format that every provider takes, and no larger than a model can use."""

import base64
import io
import warnings
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    import PIL.Image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
MAX_IMAGE_BYTES, MAX_PIXELS = 50_000_000, 80_000_000
LONGEST_SIDE = 1568  # pixels. Providers shrink a larger picture themselves, or refuse it
SHORTEST_SIDE = 28  # some refuse a narrower one
MAX_SENT_BYTES = 750_000

_READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_SENT_FORMATS = ("PNG", "JPEG")  # local servers take no others
_JPEG_QUALITIES = (85, 60, 35, 10)


class Image(Struct, frozen=True):
    name: str
    media_type: str
    data: str  # base64
    size: str = ""  # in words, for the model

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class BadImage(ValueError):
    """Bytes that are no picture, or a damaged one."""


class HugeImage(BadImage):
    """A picture past a limit."""


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def image_of(name: str, data: bytes) -> Image:
    """One that fits is sent as it is. Blocking."""
    picture, kind = _opened(data)
    size = f"{picture.width}x{picture.height} pixels"
    is_fit = min(picture.size) >= SHORTEST_SIDE and max(picture.size) <= LONGEST_SIDE
    if not (is_fit and kind in _SENT_FORMATS and len(data) <= MAX_SENT_BYTES):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
        if max(picture.size) > LONGEST_SIDE:
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            size += f", scaled to {picture.width}x{picture.height}"
        kind, data = _encoded(_widened(picture), is_photo=kind == "JPEG")
    return Image(name, f"image/{kind.lower()}", base64.b64encode(data).decode(), size)


def _opened(data: bytes) -> tuple["PIL.Image.Image", str]:
    """Upright, with the format in which the bytes hold just that. The format is empty if it had to be turned."""
    import PIL.Image
    from PIL import ExifTags, ImageOps

    too_large = HugeImage(f"a picture may have {MAX_IMAGE_BYTES:,} bytes and {MAX_PIXELS:,} pixels")
    if len(data) > MAX_IMAGE_BYTES:
        raise too_large
    try:
        with warnings.catch_warnings(action="ignore"):  # they would land on the screen
            picture = PIL.Image.open(io.BytesIO(data), formats=_READ_FORMATS)
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            picture.load()
            if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                return ImageOps.exif_transpose(picture), ""
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise BadImage("it is damaged, or no PNG, JPEG, GIF, WebP or BMP picture") from None
    return picture, picture.format or ""


def _widened(picture: "PIL.Image.Image") -> "PIL.Image.Image":
    """A tiny one gets a transparent margin."""
    if min(picture.size) >= SHORTEST_SIDE:
        return picture
    return picture.convert("RGBA").crop((0, 0, max(picture.width, SHORTEST_SIDE), max(picture.height, SHORTEST_SIDE)))


def _encoded(picture: "PIL.Image.Image", is_photo: bool) -> tuple[str, bytes]:
    """PNG keeps small print sharp, so it comes first."""
    import PIL.Image

    if not is_photo and len(data := _saved(picture, "PNG")) <= MAX_SENT_BYTES:
        return "PNG", data
    on_white = PIL.Image.new("RGB", picture.size, "white")
    on_white.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    for quality in _JPEG_QUALITIES:
        data = _saved(on_white, "JPEG", quality=quality)
        if len(data) <= MAX_SENT_BYTES:
            break
    return "JPEG", data


def _saved(picture: "PIL.Image.Image", kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
