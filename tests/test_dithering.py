"""Error diffusion, against a plain loop over the pixels."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import fastkm
from fastkm import _engine

from .test_image import shown

F = np.float32


def times_alpha(pixels, channels):
    levels = F(pixels[..., :channels])
    if channels == 4:
        levels[..., :3] = np.floor(levels[..., :3] * levels[..., 3:] / F(255) + F(0.5))
    return levels


def plain_dithering(pixels, palette, channels, strength, mean_error):
    colors, entries = times_alpha(pixels, channels), times_alpha(palette, channels)
    padded = np.pad(colors, [(1, 1), (1, 1), (0, 0)], "edge")
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    steps = sum(((side - colors) ** 2).sum(axis=2) for side in sides)
    shares = F(strength) * np.where(steps, 1 / (1 + steps / (50 * F(mean_error + 1))), F(0.85))
    height, width = steps.shape
    labels = np.empty((height, width), int)
    for first in range(0, height, _engine.BAND_ROWS):
        errors = np.zeros((height + 1, width + 2, channels), F)
        for y in range(max(0, first - _engine.LEAD_ROWS), min(height, first + _engine.BAND_ROWS)):
            for x, color in enumerate(colors[y]):
                left, middle, right = errors[y, x : x + 3]
                owed = 3 / 16 * right + 5 / 16 * middle + 1 / 16 * left + 7 / 16 * errors[y + 1, x]
                gain = shares[y, x] * (F(0.57) + (F(0.95) - F(0.57)) * 64 / (64 + sum(owed**2)))
                alpha = color[3] if channels == 4 else 255
                if alpha == 0 or (entries == color).all(axis=1).any():
                    gain = F(0)
                wanted = (color + gain * owed).clip(0, 255)
                gaps = np.zeros(len(entries))
                if channels == 4 and alpha == 255:
                    wanted[3], gaps = 255, 1e9 * (entries[:, 3] < 255)
                label = (gaps + ((np.floor(wanted + F(0.5)) - entries) ** 2).sum(axis=1)).argmin()
                errors[y + 1, x + 1] = (wanted - entries[label]) * (alpha > 0)
                if y >= first:
                    labels[y, x] = label
    return labels


@pytest.mark.parametrize(
    ("height", "width", "k", "channels", "strength"),
    [
        (70, 37, 5, 3, 1),
        (19, 50, 256, 3, 0.5),
        (66, 20, 70, 4, 1),
        (1, 40, 2, 4, 1),
        (30, 1, 1, 3, 1),
        (9, 33, 200, 3, 0),
    ],
)
def test_every_pixel_is_the_plain_loops(isa, height, width, k, channels, strength):
    rng = np.random.default_rng(k)
    palette = rng.choice([0, 60, 61, 128, 200, 255], (k, 4)).astype(np.uint8)  # with ties
    palette[k // 2 :, 3] = 255
    palette = palette[np.argsort(palette[:, 3], kind="stable")]
    pixels = rng.integers(0, 256, (height, width, 4), np.uint8)
    pixels[..., 3] = rng.choice([0, 90, 255, 255], (height, width))
    pixels[2:9, 3:20], pixels[12:, :9] = palette[-1], pixels[0, 0]
    expected = plain_dithering(pixels, palette, channels, strength, 900)
    for threads in (1, 3):
        found = _engine.dither(pixels, 0, height, palette, channels, strength, 900, threads)
        np.testing.assert_array_equal(found.reshape(height, width), expected)


@pytest.mark.parametrize("tint", [0, 12])
def test_a_palette_from_dark_to_light_gives_the_nearest_entry(isa, tint):
    """Along the greys, a sum of colours says all that it can about the distance."""
    rng = np.random.default_rng(tint)

    def tinted(greys):
        return (greys[..., None] + rng.integers(-tint, tint + 1, (*greys.shape, 4))).clip(0, 255)

    palette = tinted(rng.integers(0, 256, 200))
    palette = palette[palette[:, :3].sum(axis=1).argsort()]
    pixels = tinted(np.cumsum(rng.integers(-9, 10, (1, 3000)), axis=1) % 256)
    nearest = ((pixels[0, :, None, :3] - palette[:, :3]) ** 2).sum(axis=2).argmin(axis=1)
    found = _engine.dither(pixels.astype(np.uint8), 0, 1, palette.astype(np.uint8), 3, 0, 0, 1)
    np.testing.assert_array_equal(found, nearest)


@pytest.mark.parametrize("picture", ["photo", "disc"])
def test_threads_and_strips_change_nothing(request, monkeypatch, picture):
    pixels = np.tile(request.getfixturevalue(picture), (3, 1, 1))
    expected = shown(fastkm.quantize(pixels, 12, dither=True, n_threads=1), "RGBA")
    monkeypatch.setattr("fastkm.image._mapping._STRIP_PIXELS", 1)
    found = shown(fastkm.quantize(pixels, 12, dither=True, n_threads=4), "RGBA")
    np.testing.assert_array_equal(found, expected)


def test_strength_trades_noise_for_local_means(photo):
    results = [fastkm.quantize(photo, 32, dither=strength) for strength in (False, 0.5, True)]
    errors = [shown(result) - photo.astype(float) for result in results]
    plain, half, full = (np.mean(gaussian_filter(e, (1.5, 1.5, 0)) ** 2) for e in errors)
    assert plain > half > full < plain / 1.5
    assert results[0].psnr > results[1].psnr > results[2].psnr
    assert results[2].psnr == pytest.approx(10 * np.log10(255**2 / np.mean(errors[2] ** 2)))
    with pytest.raises(ValueError, match="strength from 0 to 1"):
        fastkm.quantize(photo, dither=2)


def test_a_fade_of_alpha_is_dithered():
    fade = np.zeros((40, 256, 4), np.uint8)
    fade[..., 3] = np.arange(256)
    plain, mixed = (
        np.abs(
            shown(fastkm.quantize(fade, 16, dither=d), "RGBA")[..., 3].mean(axis=0) - np.arange(256)
        )
        for d in (False, True)
    )
    assert mixed.mean() < plain.mean() / 1.5


@pytest.mark.parametrize("k", [4, 16, 256])
@pytest.mark.parametrize("space", ["rgb", "oklab"])
def test_flat_areas_keep_their_colour(photo, k, space):
    page = np.full((300, 400, 3), 255, np.uint8)
    page[:80], page[100:190, 30:150] = (33, 37, 41), photo
    after = shown(fastkm.quantize(page, k, dither=True, space=space))
    is_flat = np.ones((300, 400), bool)
    is_flat[100:190, 30:150] = False
    np.testing.assert_array_equal(after[is_flat], page[is_flat])


def test_the_white_page(cases):
    before = np.asarray(Image.open(cases / "white-page.png").convert("RGB"))
    after = shown(fastkm.quantize(cases / "white-page.png", 256, dither=True))
    assert (after[(before == 255).all(axis=2)] == 255).all()


@pytest.mark.parametrize(
    ("k", "plain", "blurred"), [(4, 21.47, 25.80), (16, 28.19, 34.28), (256, 39.08, 46.94)]
)
def test_kodak_photos_reach_libimagequants_psnr(data, k, plain, blurred):
    paths = (data / "images/kodak").glob("*.png")
    errors = [
        shown(fastkm.quantize(p, k, dither=True)) - np.asarray(Image.open(p), float) for p in paths
    ]
    for sigma, least in ((0, plain), (1.5, blurred)):
        squares = [np.mean(gaussian_filter(e, (sigma, sigma, 0)) ** 2) for e in errors]
        assert np.mean(10 * np.log10(255**2 / np.array(squares))) >= least
