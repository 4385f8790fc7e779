import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastkm

from .test_image import png


@pytest.fixture(autouse=True)
def picture(in_empty_folder):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    Image.fromarray(pixels).save("a.jpg")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_default_output_and_report(run):
    lines = run("quantize a.jpg").stdout.splitlines()
    with Image.open("a.k10.png") as image:
        counts = sorted(image.convert("RGB").getcolors(), reverse=True)
    assert f"{Path('a.k10.png').stat().st_size:,} bytes" in lines[0]
    assert "10 colours, PSNR" in lines[1]
    assert lines[2].split() == [f"#{bytes(counts[0][1]).hex()}", f"{counts[0][0] / 4800:.2%}"]


def test_json_and_a_lossy_format(run):
    result = run("quantize a.jpg -k 3 -o b.jpg --json")
    report = json.loads(result.stdout)
    assert (len(report["palette"]), sum(report["shares"])) == (3, pytest.approx(1))
    assert "will not keep the palette" in result.stderr


def test_nothing_is_replaced_unasked(run):
    Path("a.k10.png").write_text("mine")
    Path("link.jpg").symlink_to("a.jpg")
    before = files()
    assert "--force" in run("quantize a.jpg", fails=True).stderr
    for command in ("a.jpg -o a.jpg --force", "a.jpg -o link.jpg", "a.jpg a.k10.png --force"):
        assert "is an input" in run(f"quantize {command}", fails=True).stderr
    assert files() == before
    for option in ("--force", "-o a.k10.png"):
        Path("a.k10.png").write_text("mine")
        run(f"quantize a.jpg {option}")
        assert Path("a.k10.png").read_bytes().startswith(b"\x89PNG")


def test_one_bad_file_does_not_stop_the_rest(run):
    Path("a.png").write_bytes(Path("a.jpg").read_bytes())
    errors = run("quantize missing.jpg a.jpg a.png -o out/ --force", fails=True).stderr.splitlines()
    assert ["No such file" in errors[0], "two outputs" in errors[1]] == [True, True]
    assert [path.name for path in Path("out").iterdir()] == ["a.k10.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cut.jpg", "cut short"),
        ("text.png", "not an image"),
        ("huge.png", "limit"),
        ("moving.gif", "several frames"),
        ("a.jpg -k 0", "from 1 to 256"),
        ("a.jpg -k 257", "from 1 to 256"),
        ("a.jpg -o nowhere/b.png", "no folder"),
        ("a.jpg -o b.txt", "must end in"),
        ("a.jpg cut.jpg -o b.png", "must be a folder"),
    ],
)
def test_one_clear_line_and_no_file(run, arguments, cause):
    Path("cut.jpg").write_bytes(Path("a.jpg").read_bytes()[:1500])
    Path("text.png").write_text("hello")
    Path("huge.png").write_bytes(png(40_000, 40_000, 8, 2, b"\0"))
    Image.new("L", (4, 4)).save(
        "moving.gif", save_all=True, append_images=[Image.new("L", (4, 4), 99)]
    )
    before = files()
    (line,) = run(f"quantize {arguments}", fails=True).stderr.splitlines()
    assert cause in line
    assert files() == before


def test_a_failed_write_leaves_the_old_file(run, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    Path("b.png").write_text("mine")
    before = files()
    monkeypatch.setattr("os.fsync", full_disk)
    assert "cannot write b.png: No space" in run("quantize a.jpg -o b.png", fails=True).stderr
    assert files() == before


def test_help_version_and_info(run):
    assert "fastkm quantize photo.jpg" in run("--help").stdout
    version = run("--version").stdout.split()[1]
    assert f"version: {version}\nisa: " in run("info").stdout


def test_a_folder_stands_for_its_pictures(run, photo):
    Path("many").mkdir()
    for name in ("b.JPG", "a.png"):
        Image.fromarray(photo).save(f"many/{name}")
    Path("many/notes.txt").write_text("")
    for _ in range(2):
        lines = run("quantize many --strength 0.5 --force --json").stdout.splitlines()
        assert [Path(json.loads(line)["input"]).name for line in lines] == ["a.png", "b.JPG"]
    assert json.loads(lines[0])["psnr"] == fastkm.quantize(photo, dither=0.5).psnr
