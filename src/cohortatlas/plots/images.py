"""Images that are quick to enlarge."""

from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.image import AxesImage
from matplotlib.transforms import IdentityTransform
from PIL import Image


class SmoothImage(AxesImage):
    """RGBA bytes, lowest row first, on linear axes that rise to the right and upwards.

    Pillow enlarges them as they are, where matplotlib makes several passes over floats.
    """

    def make_image(
        self, renderer: RendererBase, magnification: float = 1, unsampled: bool = False
    ) -> Any:
        """Return the pixels at the output's resolution, their lower left corner, and a transform."""
        corners = self.get_transform().transform(np.reshape(self.get_extent(), (2, 2)).T)
        low, high = np.rint(corners * magnification).astype(int)
        is_inside = all(self.axes.bbox.padded(1).contains(*corner) for corner in corners)
        if unsampled or not is_inside or (high <= low).any():
            return super().make_image(renderer, magnification, unsampled)
        image = Image.fromarray(np.asarray(self.get_array()))
        enlarged = image.resize(tuple(high - low), Image.Resampling.BILINEAR)
        return np.array(enlarged), *(low / magnification), IdentityTransform()
