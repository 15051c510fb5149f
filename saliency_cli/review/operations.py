"""The changes that the page may ask for. Each applies to the edit as it is saved now.

A page never sends a whole edit, so a stale page cannot overwrite the changes of another.
"""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from saliency_cli.config.presets import list_method_names
from saliency_cli.errors import UsageError
from saliency_cli.geometry import Box
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.edits import Edit, Status
from saliency_cli.io.stroke_store import Coordinate, Polyline, compute_stored_name

MAX_BOX_COUNT, MAX_STROKE_COUNT, MAX_UNDO_COUNT = 20, 500, 100

Corners = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class _Operation(msgspec.Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    """In JSON, `type` is the name of the class."""


class AddBox(_Operation, frozen=True):
    box: Corners


class RemoveBox(_Operation, frozen=True):
    box: Corners


class AddStroke(_Operation, frozen=True):
    stroke: Polyline


class RemoveStroke(_Operation, frozen=True):
    name: str


class SetMethod(_Operation, frozen=True):
    method: Annotated[str, msgspec.Meta(max_length=100)] | None


class SetObjects(_Operation, frozen=True):
    objects: Literal["all", "largest", "each"] | None


class Clear(_Operation, frozen=True):
    """Remove the whole hint."""


class Undo(_Operation, frozen=True):
    revision: int


class Redo(_Operation, frozen=True):
    revision: int


class SetStatus(_Operation, frozen=True):
    status: Status


HintOperation = AddBox | RemoveBox | AddStroke | RemoveStroke | SetMethod | SetObjects | Clear
Operation = HintOperation | Undo | Redo | SetStatus


def apply_operation(operation: Operation, run_hint: Hint, edit: Edit) -> Edit:
    """Return `edit` after `operation`, or raise UsageError. A first edit starts from `run_hint`."""
    history, undone = edit.history or (run_hint,), edit.undone
    match operation:
        case SetStatus(status):
            return replace(edit, status=status)
        case Undo(revision) | Redo(revision) if revision != edit.revision:
            raise UsageError("this image was edited in another tab; check it, and try again")
        case Undo():
            if len(history) == 1:
                return edit
            history, undone = history[:-1], (*undone, history[-1])
        case Redo():
            if not undone:
                return edit
            history, undone = (*history, undone[-1]), undone[:-1]
        case _:
            if (hint := _change_hint(operation, history[-1])) == history[-1]:
                return edit
            # The first hint stays, since nothing else may hold it.
            history, undone = (history[0], *(*history[1:], hint)[-MAX_UNDO_COUNT:]), ()
    return replace(edit, history=history, undone=undone, revision=edit.revision + 1)


def _change_hint(operation: HintOperation, hint: Hint) -> Hint:
    match operation:
        case AddBox(corners):
            if min((box := Box(*corners)).width, box.height) < 1:
                raise UsageError("a box needs a width and a height of at least one pixel")
            if len(hint.boxes) >= MAX_BOX_COUNT:
                raise UsageError(f"an image takes at most {MAX_BOX_COUNT} boxes")
            return hint._replace(boxes=(*_exclude_value(hint.boxes, box), box))
        case RemoveBox(corners):
            return hint._replace(boxes=_exclude_value(hint.boxes, Box(*corners)))
        case AddStroke(polyline):
            if len(hint.strokes) >= MAX_STROKE_COUNT:
                raise UsageError(f"an image takes at most {MAX_STROKE_COUNT} strokes")
            name = compute_stored_name(msgspec.json.encode(polyline))
            return hint._replace(strokes=(*_exclude_value(hint.strokes, name), name))
        case RemoveStroke(name):
            return hint._replace(strokes=_exclude_value(hint.strokes, name))
        case SetMethod(method):
            if method is not None and method not in list_method_names():
                raise UsageError(f"unknown method {method!r}")
            return hint._replace(method=method)
        case SetObjects(objects):
            return hint._replace(objects=objects)
        case Clear():
            return NO_HINT


def _exclude_value[Value](values: tuple[Value, ...], excluded: Value) -> tuple[Value, ...]:
    return tuple(value for value in values if value != excluded)
