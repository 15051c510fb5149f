# A marketplace listing: the item at 85 % of a square sRGB JPEG on pure white, under 500 KB
version: 2
extract:
  size: [1600x1600]
  fill: 0.85
  background: white
  format: jpeg
  srgb: true
  max_bytes: 500000
