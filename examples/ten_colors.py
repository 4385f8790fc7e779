"""A photo in ten colours. Writes astronaut.k10.png."""

from pathlib import Path

import fastkm

result = fastkm.quantize(Path(__file__).parent / "data" / "astronaut.jpg", 10)
result.save("astronaut.k10.png")
for color, share in zip(result.palette, result.shares, strict=True):
    print(f"#{color.tobytes().hex()} {share:6.1%}")
print(f"PSNR {result.psnr:.1f} dB")
