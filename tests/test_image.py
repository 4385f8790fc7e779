"""Pictures as phones and editors write them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

import fastkm
from fastkm.image._color import to_pixels, to_points

from .oracles import deciding_distances


def shown(result, mode="RGB"):
    return np.asarray(result.image.convert(mode))


def reopened(result, path):
    result.save(path)
    return Image.open(io.BytesIO(path.read_bytes()))


@pytest.mark.parametrize("space", ["rgb", "oklab"])
@pytest.mark.parametrize("k", [1, 2, 10, 256])
def test_each_pixel_takes_the_nearest_entry(photo, k, space):
    result = fastkm.quantize(photo, k, space=space)
    indices = np.asarray(result.image).ravel()
    assert (result.image.mode, len(result.palette)) == ("P", k)
    points, entries = to_points(photo.reshape(-1, 3), space), to_points(result.palette, space)
    np.testing.assert_array_equal(indices, deciding_distances(points, 1.0 * entries).argmin(axis=1))
    np.testing.assert_array_equal(result.shares, np.bincount(indices) / len(indices))
    error = np.mean((shown(result) - photo.astype(float)) ** 2)
    assert result.psnr == pytest.approx(10 * np.log10(255**2 / error))


def test_oklab_has_its_published_values_and_comes_back():
    corners = np.uint8([[255, 255, 255], [255, 0, 0], [0, 0, 255]])
    expected = [[1, 0, 0], [0.62796, 0.22486, 0.12585], [0.45201, -0.03246, -0.31153]]
    np.testing.assert_allclose(to_points(corners, "oklab") / 255, expected, atol=1e-4)
    pixels = np.random.default_rng(0).integers(1, 256, (5000, 4), np.uint8)
    np.testing.assert_array_equal(to_pixels(to_points(pixels, "oklab"), "oklab"), pixels)


def test_paths_images_and_arrays_agree(photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "a.png")
    expected = shown(fastkm.quantize(photo))
    for source in (
        tmp_path / "a.png",
        str(tmp_path / "a.png"),
        Image.fromarray(photo).convert("RGBA"),
        photo / 255,
        photo * np.uint16(257),
        photo.tolist(),
    ):
        np.testing.assert_array_equal(shown(fastkm.quantize(source)), expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_upright_once_and_without_gps(photo, tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if suffix != ".tiff":
        exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    Image.fromarray(photo).save(tmp_path / f"a{suffix}", exif=exif)
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO((tmp_path / f"a{suffix}").read_bytes()))
    )
    output = reopened(fastkm.quantize(tmp_path / f"a{suffix}", 256), tmp_path / "b.png")
    assert not output.getexif()
    assert np.abs(np.asarray(output.convert("RGB"), float) - np.asarray(upright)).mean() < 6


def test_small_integers_in_a_wide_mode_are_not_darkened():
    grey = np.int32([[10, 200]])
    assert shown(fastkm.quantize(Image.fromarray(grey)), "L").tolist() == grey.tolist()


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm"])
def test_sixteen_bits_are_scaled(tmp_path, suffix):
    ramp = np.linspace(0, 65535, 1024).astype(np.uint16)[None]
    Image.fromarray(ramp).save(tmp_path / f"a{suffix}")
    result = fastkm.quantize(tmp_path / f"a{suffix}", 256)
    np.testing.assert_array_equal(shown(result, "L"), np.rint(ramp / 257))


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("space", ["rgb", "oklab"])
@pytest.mark.parametrize("k", [2, 3, 16, 200])
def test_transparency(disc, tmp_path, k, space, dither):
    result = fastkm.quantize(disc, k, dither=dither, space=space)
    after = np.asarray(reopened(result, tmp_path / "a.png").convert("RGBA"))
    assert (result.palette[:, 3] == 0).sum() == 1
    for alpha in (0, 255):
        assert (after[disc[..., 3] == alpha, 3] == alpha).all()
    blanked = disc * (disc[..., 3:] > 0)
    np.testing.assert_array_equal(
        shown(fastkm.quantize(blanked, k, dither=dither, space=space), "RGBA"), after
    )


def test_a_large_picture_keeps_its_one_transparent_pixel():
    pixels = np.random.default_rng(0).integers(0, 256, (1500, 1500, 4), np.uint8)
    pixels[..., 3] = 255
    pixels[1234, 567, 3] = 0
    np.testing.assert_array_equal(shown(fastkm.quantize(pixels), "RGBA")[..., 3], pixels[..., 3])


@pytest.mark.parametrize("dither", [False, True])
def test_few_colours_are_unchanged(disc, dither):
    few = disc & 0xC0 | (disc[..., 3:] == 0) * disc * np.uint8([1, 1, 1, 0])
    visible = few[..., 3] > 0
    result = fastkm.quantize(few, 256, dither=dither, space="oklab")
    np.testing.assert_array_equal(shown(result, "RGBA")[visible], few[visible])
    assert result.psnr == fastkm.quantize(disc[..., :3] & 0xC0, 64, dither=dither).psnr == np.inf


def test_an_rgb_profile_is_kept_and_cmyk_is_converted(photo, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(photo).save(tmp_path / "a.jpg", icc_profile=profile)
    assert (
        reopened(fastkm.quantize(tmp_path / "a.jpg"), tmp_path / "b.png").info["icc_profile"]
        == profile
    )
    cmyk = Image.fromarray(photo).convert("CMYK")
    np.testing.assert_array_equal(shown(fastkm.quantize(cmyk)), shown(fastkm.quantize(photo)))


def png(width, height, depth, kind, rows, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    tagged = [name.encode() + body for name, body in parts.items()]
    framed = (struct.pack(">I", len(t) - 4) + t + struct.pack(">I", zlib.crc32(t)) for t in tagged)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("depth", "kind", "row", "color"),
    [
        (2, 0, b"\x60", b"\0\1"),
        (4, 0, b"\x5f", b"\0\5"),
        (16, 0, b"\x12\x34\xf2\x34", b"\x12\x34"),
        (16, 2, b"\x12\x34" * 3 + b"\x12\x35\xf0\0\x12\x34", b"\x12\x34" * 3),
    ],
)
def test_a_transparent_colour_at_any_depth(tmp_path, depth, kind, row, color):
    (tmp_path / "a.png").write_bytes(png(2, 1, depth, kind, b"\0" + row, tRNS=color))
    assert shown(fastkm.quantize(tmp_path / "a.png"), "RGBA")[0, :, 3].tolist() == [0, 255]


@pytest.mark.parametrize("suffix", [".png", ".gif", ".webp", ".tiff", ".bmp"])
def test_lossless_formats_keep_every_pixel(disc, tmp_path, suffix):
    disc[..., 3] = 255 * (disc[..., 3] > 0)
    for source in [disc[..., :3]] + [disc] * (suffix != ".bmp"):
        result = fastkm.quantize(source, 20)
        after = np.asarray(reopened(result, tmp_path / f"a{suffix}").convert("RGBA"))
        np.testing.assert_array_equal(after * (after[..., 3:] > 0), shown(result, "RGBA"))


@pytest.mark.parametrize("suffix", [".gif", ".jpg", ".bmp"])
def test_transparency_is_never_dropped(disc, tmp_path, suffix):
    with pytest.raises(ValueError, match="cannot hold"):
        fastkm.quantize(disc).save(tmp_path / f"a{suffix}")
    assert not list(tmp_path.iterdir())


def test_every_sample_picture(data):
    for path in (data / "images").rglob("*.[pj][np]g"):
        assert fastkm.quantize(path, 256).psnr > 28, path
    folder = data / "images/exif_orientation"
    upright = shown(fastkm.quantize(folder / "Landscape_1.jpg", 64)).astype(float)
    for path in folder.glob("Landscape_*.jpg"):
        assert np.abs(shown(fastkm.quantize(path, 64)) - upright).mean() < 8, path


@pytest.mark.parametrize(("k", "psnr"), [(10, 27.10), (64, 34.99), (256, 39.77)])
def test_kodak_photos_reach_scikit_learns_psnr(data, k, psnr):
    paths = (data / "images/kodak").glob("*.png")
    assert np.mean([fastkm.quantize(path, k).psnr for path in paths]) >= psnr
