"""A mask, a map and a command line for the tests of `evaluate`."""

import csv

import cv2
import numpy as np

from tests.helpers.scenes import draw_disc, save_image, to_gray

MASK = draw_disc((70, 50), 30)
MAP = cv2.GaussianBlur(to_gray(draw_disc((78, 55), 30)), (0, 0), 6)
COMMAND = ["evaluate", "maps", "--truth", "masks", "--out", "out", "--no-plots", "--jobs", "1"]


def read_report_rows(name="summary.csv"):
    with open(f"out/{name}", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_pairs(*names):
    for name in names:
        save_image(f"masks/{name}.png", to_gray(MASK))
        save_image(f"maps/{name}.png", MAP)


def create_shifted_maps(*offsets):
    """Return `MASK` as a uint8 map, shifted horizontally by each of `offsets`."""
    return [np.roll(to_gray(MASK), offset, axis=1) for offset in offsets]
