"""What the figures are drawn with: the style, the canvas, text, tiles, bars and bands."""
