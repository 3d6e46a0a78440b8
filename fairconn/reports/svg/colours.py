"""The colours of all figures."""

# Okabe and Ito's colour-blind-safe set.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)

LIGHT_GREY = "#dddddd"
GREY = "#999999"
INK = "#222222"

# Palettes for matrices, from the lowest value to the highest.
DIVERGING = ("#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f")
PALE = ("#67a9cf", "#f7f7f7", "#ef8a62")  # light enough to write on
