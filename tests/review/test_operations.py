import pytest
from hypothesis import given
from hypothesis import strategies as st

from saliency_cli import UsageError
from saliency_cli.io.box_files import Hint
from saliency_cli.io.edits import Edit
from saliency_cli.review import operations
from saliency_cli.review.operations import AddBox, Clear, Redo, RemoveBox, Undo, apply_operation

BOXES = [(0, 0, width, 9) for width in (5, 6, 7)]
RUN_HINT = Hint((BOXES[0],))
ACTIONS = st.sampled_from(["add", "remove", "clear", "undo", "redo"])


@given(st.lists(st.tuples(ACTIONS, st.sampled_from(BOXES)), max_size=20))
def test_history_behaves_as_list_with_cursor(steps):
    edit, states, index = Edit(), [[BOXES[0]]], 0
    for action, box in steps:
        others = [other for other in states[index] if other != box]
        operation, state = {
            "add": (AddBox(box), [*others, box]),
            "remove": (RemoveBox(box), others),
            "clear": (Clear(), []),
            "undo": (Undo(edit.revision), states[index]),
            "redo": (Redo(edit.revision), states[index]),
        }[action]
        if state != states[index]:
            states, index = [*states[: index + 1], state], index + 1
        index = min(max(index + {"undo": -1, "redo": 1}.get(action, 0), 0), len(states) - 1)
        edit = apply_operation(operation, RUN_HINT, edit)
        assert list((edit.hint or RUN_HINT).boxes) == states[index]


def test_long_history_keeps_hint_of_run():
    edit = Edit()
    for index in range(3 * operations.MAX_UNDO_COUNT):
        edit = apply_operation(AddBox(BOXES[1 + index % 2]), RUN_HINT, edit)
    assert len(edit.history) == operations.MAX_UNDO_COUNT + 1 and edit.history[0] == RUN_HINT


def test_undo_from_stale_page_is_rejected():
    edit = apply_operation(AddBox(BOXES[1]), RUN_HINT, Edit())
    with pytest.raises(UsageError, match="another tab"):
        apply_operation(Undo(0), RUN_HINT, edit)


def test_box_past_limit_is_rejected():
    hint = Hint(tuple((0, 0, 10 + index, 9) for index in range(operations.MAX_BOX_COUNT)))
    with pytest.raises(UsageError, match="at most 20 boxes"):
        apply_operation(AddBox(BOXES[0]), hint, Edit())
