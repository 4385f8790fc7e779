"""More than 8 bits, colour tags, HEIC, and very many pixels."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import fastkm

from .test_image import png, shown

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RAMP = np.linspace(0, 1, 1200).reshape(30, 40)


def tiff(body, bits, photometric=1, sample_format=1):
    tags = {
        256: 40,
        257: 30,
        258: bits,
        262: photometric,
        273: 8,
        279: len(body),
        339: sample_format,
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + len(body))
    return header + body + struct.pack("<H", len(tags)) + entries + bytes(4)


def twelve_bits(values):
    bits = np.unpackbits(values.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
    return tiff(np.packbits(bits).tobytes(), 12)


def colour_png(values):
    rows = np.repeat(values, 3, axis=1).astype(">u2")
    return png(40, 30, 16, 2, b"".join(b"\0" + row.tobytes() for row in rows))


DEEP = {
    "12-bit TIFF": (4095, twelve_bits),
    "16-bit TIFF": (65535, lambda v: tiff(v.astype("<u2").tobytes(), 16)),
    "a negative": (65535, lambda v: tiff((65535 - v).astype("<u2").tobytes(), 16, photometric=0)),
    "signed TIFF": (32767, lambda v: tiff(v.astype("<i2").tobytes(), 16, sample_format=2)),
    "32-bit TIFF": (2**32 - 1, lambda v: tiff(v.astype("<u4").tobytes(), 32)),
    "signed bytes": (127, lambda v: tiff(v.astype("i1").tobytes(), 8, sample_format=2)),
    "10-bit PGM": (1023, lambda v: b"P5 40 30 1023\n" + v.astype(">u2").tobytes()),
    "16-bit colour PNG": (65535, colour_png),
}


@pytest.mark.parametrize("kind", DEEP)
def test_depth_is_declared_and_psnr_is_against_the_source(kind):
    white, save = DEEP[kind]
    values = np.rint(RAMP * white)
    Path("a").write_bytes(save(values))
    result, levels = fastkm.quantize("a", 256), values / white * 255
    assert np.abs(shown(result, "L") - levels).max() < 0.51
    error = np.mean((shown(result, "L") - levels) ** 2)
    assert result.psnr == pytest.approx(10 * np.log10(255**2 / error), abs=0.02)


@pytest.mark.parametrize("kind", [kind for kind in DEEP if kind != "signed bytes"])
def test_a_dim_picture_needs_stretch(kind):
    white, save = DEEP[kind]
    Path("a").write_bytes(save(np.rint(RAMP * white / 16)))
    with pytest.raises(ValueError, match="stretch=True"):
        fastkm.quantize("a")
    after = shown(fastkm.quantize("a", 256, stretch=True), "L")
    assert np.abs(after - RAMP * 255).max() < 3


@pytest.mark.parametrize("values", [RAMP * 9 - 4, RAMP * 1e308, RAMP / 900, np.int32(RAMP * 5000)])
def test_arrays_out_of_range(values):
    with pytest.raises(ValueError, match="stretch=True"):
        fastkm.quantize(values)
    after = shown(fastkm.quantize(values, 256, stretch=True), "L")
    assert np.abs(after - RAMP * 255).max() < 0.6


def test_a_dim_picture_of_which_pillow_reads_half():
    rows = np.dstack([RAMP * 4000, np.full_like(RAMP, 65535)]).astype(">u2")
    Path("a.png").write_bytes(png(40, 30, 16, 4, b"".join(b"\0" + row.tobytes() for row in rows)))
    with pytest.raises(ValueError, match="stretch=True"):
        fastkm.quantize("a.png")
    assert shown(fastkm.quantize("a.png", stretch=True), "RGBA")[-1, -1].min() > 230


def test_a_negative_of_floats_and_a_closed_file():
    Path("a").write_bytes(tiff(np.float32(1 - RAMP).tobytes(), 32, photometric=0, sample_format=3))
    assert np.abs(shown(fastkm.quantize("a", 256), "L") - 255 * RAMP).max() < 0.51
    with Image.open("a") as image:
        pass
    with pytest.raises(ValueError, match="closed"):
        fastkm.quantize(image)


def test_stretch_leaves_alpha_and_plain_pictures_alone():
    pixels = np.uint8([[[10, 10, 10, 7], [20, 20, 20, 255]]])
    assert shown(fastkm.quantize(pixels, stretch=True), "RGBA")[0].tolist() == [
        [0, 0, 0, 7],
        [255] * 4,
    ]
    assert shown(fastkm.quantize(np.full((2, 2), 0.2), stretch=True), "L").max() == 51
    assert shown(fastkm.quantize(np.uint16([[0, 257 * 3]])), "L").tolist() == [[0, 3]]


@pytest.mark.parametrize("name", ["dim-16-bit.tif", "float.tif"])
def test_the_command_names_stretch(run, cases, name):
    assert "--stretch" in run(f"quantize {cases / name} -o a.png", fails=True).stderr
    found = json.loads(run(f"quantize {cases / name} -o a.png --stretch --json").stdout)
    assert len(set(found["palette"])) == 10
    assert 25 < found["psnr"] < 40


def test_colour_tags_survive():
    tags = {"cICP": b"\x09\x10\0\1", "cLLI": bytes(range(8))}
    Path("a.png").write_bytes(png(1, 1, 8, 2, b"\0abc", **tags))
    with Image.open("a.png") as opened:
        for source in ("a.png", opened):
            (result := fastkm.quantize(source)).save("b.png")
            head = Path("b.png").read_bytes().partition(b"PLTE")[0]
            assert all(name.encode() + body in head for name, body in tags.items())
    with pytest.warns(UserWarning, match="cICP"):
        result.save("b.webp")


def test_heic(photo, monkeypatch):
    tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    pillow_heif.from_pillow(Image.fromarray(photo)).save("a.heic", quality=95, **tags)
    (result := fastkm.quantize("a.heic", 256)).save("b.png")
    assert np.abs(shown(result) - photo.astype(float)).mean() < 7
    assert b"cICP\x0c\x0d\0\1" in Path("b.png").read_bytes()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ModuleNotFoundError, match=r"pillow_heif: pip install 'fastkm\[heic\]'"):
        fastkm.quantize("a.heic")


def test_a_tagged_png_and_a_phones_photo(run, cases):
    run(f"quantize {cases}/hdr-tag.png {cases}/photo.heic -o out/")
    source = (cases / "hdr-tag.png").read_bytes()
    assert source[source.index(b"cICP") :][:12] in Path("out/hdr-tag.k10.png").read_bytes()
    with Image.open("out/photo.k10.png") as result:
        assert len(result.getcolors()) == 10


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".jpg"])
def test_pillows_limit_is_neither_met_nor_touched(photo, monkeypatch, suffix):
    Image.fromarray(photo).save(f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr("fastkm.image._mapping._STRIP_PIXELS", 1)
    seen, load = [], Image.Image.load
    monkeypatch.setattr(
        Image.Image, "load", lambda self: seen.append(Image.MAX_IMAGE_PIXELS) or load(self)
    )
    assert fastkm.quantize(f"a{suffix}").image.size == (120, 90)
    assert set(seen) == {10}
    with open(f"a{suffix}", "rb") as file, pytest.raises(Image.DecompressionBombError):
        Image.open(file)
