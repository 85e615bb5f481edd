import io
import logging
import re
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFilter, ImageFont

warnings.simplefilter("error")
random = np.random.default_rng(0)
x, y = np.meshgrid(np.linspace(-2, 2, 30), np.linspace(-2, 2, 30))
points = random.normal(size=(2, 50))
drawings = {
    "line": lambda axes: axes.plot(pd.date_range("2026-01-01", periods=5), [1, 3, 2, 5, 4], "o--", label=r"$\sqrt{x_i}$"),
    "bars": lambda axes: pd.Series({"Zürich": 3, "Αθήνα": 2, "Київ": 4}).plot.barh(ax=axes),
    "histogram": lambda axes: axes.hist(random.normal(size=500), bins=20),
    "box": lambda axes: axes.boxplot(points.T),
    "pie": lambda axes: axes.pie([1, 2, 3], autopct="%d%%"),
    "image": lambda axes: plt.colorbar(axes.imshow(x * y, interpolation="bilinear")),
    "contour": lambda axes: axes.clabel(axes.contour(x, y, x * x + y)),
    "triangles": lambda axes: axes.tricontourf(*points, points[0]),
    "hexagons": lambda axes: axes.hexbin(*points, gridsize=5),
    "logarithmic": lambda axes: axes.loglog([1, 10, 1000], [1, 100, 1e10]),
}
for name, draw in drawings.items():
    figure, axes = plt.subplots(figsize=(3, 2), layout="constrained")
    draw(axes)
    figure.canvas.draw()
    ink = np.asarray(figure.canvas.buffer_rgba())[..., :3].mean()
    print(name, np.round(axes.dataLim.bounds, 3), round(ink / 10))
    plt.close()

plt.style.use("ggplot")
figure = plt.figure()
figure.add_subplot(projection="3d").plot_surface(x, y, x * y)
figure.suptitle("Größe", style="italic", family="serif")
logging.getLogger("matplotlib.backends.backend_ps").disabled = True
for kind in "png jpg webp tiff svg pdf eps".split():
    figure.savefig(file := io.BytesIO(), format=kind)
    print(kind, re.sub(rb"[^!-~]", b"", file.getvalue()[:4]))

image = Image.new("RGB", (80, 40), "white")
ImageDraw.Draw(image).text((2, 2), "Zoë", "red", ImageFont.load_default(24))
image = image.filter(ImageFilter.GaussianBlur(1)).rotate(10).resize((40, 20))
for kind in "png jpeg gif bmp webp tiff".split():
    image.save(file := io.BytesIO(), kind)
    again = Image.open(file)
    print(again.format, again.size, np.abs(np.asarray(again.convert("RGB"), float) - np.asarray(image)).mean() < 15)

image.save(file := io.BytesIO(), "jpeg")
for attempt in (
    lambda: Image.open(io.BytesIO(file.getvalue().replace(b"\xff\xc4", b"\xff\xc4\x00\x20\x7f", 1))).load(),
    lambda: RendererAgg(1 << 24, 1, 72),
    lambda: FT2Font(io.BytesIO(b"not a font")),
    lambda: plt.figure().add_subplot().triplot([0, 1, 2], [0, 1, 2]),
    lambda: (plt.title(r"$\nonesuch$"), plt.savefig(io.BytesIO())),
):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__)
