"""Has matplotlib's default backend show figures through `display`, as a notebook does. So does pillow's `show`."""

import functools
import io
from typing import Any

from matplotlib import pyplot
from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from _pysolate.outputs import display

_last_shown: list[Figure] = []
_save_current = pyplot.savefig


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        display(self.canvas.figure)

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        """Closes the figures too, so that the next plot starts a new one."""
        _last_shown[:] = [pyplot.gcf()] if Gcf.get_active() else _last_shown
        try:
            for manager in sorted(Gcf.get_all_fig_managers(), key=lambda manager: manager.num):
                # `display` would report a figure that cannot be drawn, and carry on.
                figure = manager.canvas.figure
                display({"text/plain": repr(figure), **_repr_mimebundle_(figure)}, raw=True)
        finally:
            Gcf.destroy_all()


def _repr_mimebundle_(figure: Figure, **_: object) -> dict[str, bytes]:
    figure.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
    return {"image/png": png.getvalue()}


@functools.wraps(_save_current)
def _savefig(*args: Any, **kwargs: Any) -> None:
    """A script for a machine with no screen may save after `show`, which closes nothing there."""
    (_last_shown[0].savefig if _last_shown and not Gcf.get_active() else _save_current)(*args, **kwargs)


def _show(image: Image.Image, title: str | None = None) -> None:
    display(image)


def _repr_jpeg_(image: Image.Image) -> None:
    """The PNG is enough, and a second form would count against the limit."""


FigureCanvasAgg.manager_class = FigureManager
pyplot.savefig = _savefig
Figure._repr_mimebundle_ = _repr_mimebundle_
Image.Image.show, Image.Image._repr_jpeg_ = _show, _repr_jpeg_
Image.init()
