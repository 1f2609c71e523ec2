"""Moment normalisation of images."""

import numpy as np

from rcx._runtime.compiler import inlined, kernel

# The ink's standard deviations afterwards, as shares of the image's height and width.
SPREAD_DOWN = 6 / 28
SPREAD_ACROSS = 4.5 / 28


@inlined
def _sample(image: np.ndarray, y: float, x: float) -> float:
    """Bilinear interpolation, with zeros outside the image."""
    top, left = int(np.floor(y)), int(np.floor(x))
    value = 0.0
    for row in range(max(top, 0), min(top + 2, image.shape[0])):
        for column in range(max(left, 0), min(left + 2, image.shape[1])):
            value += image[row, column] * (1 - abs(y - row)) * (1 - abs(x - column))
    return value


@kernel
def normalize(images: np.ndarray) -> np.ndarray:
    """Shift, shear and stretch images of bytes so that the ink is centred, upright and one size.

    An image's own moments decide this, so nothing passes from one image to another.
    """
    count, height, width = images.shape
    out = np.zeros((count, height, width), np.uint8)
    for n in range(count):
        image = images[n]
        ink = y = x = yy = xx = xy = 0
        for row in range(height):
            for column in range(width):
                value = int(image[row, column])
                ink += value
                y += value * row
                x += value * column
                yy += value * row * row
                xx += value * column * column
                xy += value * row * column
        if ink == 0:
            continue
        middle_y, middle_x = y / ink, x / ink
        # A pixel is a unit square, with a variance of 1/12: so even a line has some width.
        down = yy / ink - middle_y**2 + 1 / 12
        slant = (xy / ink - middle_x * middle_y) / down
        across = xx / ink - middle_x**2 + 1 / 12 - slant**2 * down
        step_y = np.sqrt(down) / (SPREAD_DOWN * height)
        step_x = np.sqrt(across) / (SPREAD_ACROSS * width)
        for row in range(height):
            below = (row - (height - 1) / 2) * step_y
            for column in range(width):
                beside = (column - (width - 1) / 2) * step_x + slant * below
                out[n, row, column] = int(_sample(image, middle_y + below, middle_x + beside) + 0.5)
    return out
