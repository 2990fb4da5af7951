"""Opening a picture as a viewer would show it."""

import io
import warnings
from typing import Any

import numpy as np

from seqloom.codecs.media.items import Unreadable
from seqloom.errors import require

MOST_PIXELS = 120_000_000
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM"]  # none of which runs another program


def pillow(part: str = "Image") -> Any:
    return require(f"PIL.{part}", "Reading and writing pictures", "pillow")


def open_picture(content: bytes) -> Any:
    """An RGB image: upright by its EXIF tag, and on white where it is transparent."""
    images = pillow()
    too_large = Unreadable(f"has over {MOST_PIXELS // 10**6} million pixels, which is the limit. Scale it down")
    try:
        with warnings.catch_warnings(action="ignore", category=images.DecompressionBombWarning):
            picture = images.open(io.BytesIO(content), formats=FORMATS)
            if picture.width * picture.height > MOST_PIXELS:
                raise too_large
            picture.load()
        pillow("ImageOps").exif_transpose(picture, in_place=True)
    except images.DecompressionBombError:
        raise too_large from None
    except images.UnidentifiedImageError:
        raise Unreadable("is not a picture, or is cut off. Save it as JPEG or PNG") from None
    except (OSError, SyntaxError, EOFError, ValueError) as error:
        if error is too_large:
            raise
        raise Unreadable(f"is cut off or damaged ({error}). Copy it again") from None
    if picture.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip
        picture = images.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = images.alpha_composite(images.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def resized(picture: Any, height: int, width: int) -> np.ndarray:
    """[height, width, channels], in bytes."""
    return np.atleast_3d(picture.resize((width, height), pillow().Resampling.BICUBIC, reducing_gap=3.0))


def is_grey(pixels: np.ndarray) -> bool:
    return bool(np.ptp(pixels, axis=-1).max() <= 8)
