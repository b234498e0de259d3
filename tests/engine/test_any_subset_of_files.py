"""Law 3 where fixes create, rename, delete and chmod files, and paths are used again."""

import os
from itertools import combinations
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, Blob
from gpatch.engine.stack import Stack
from gpatch.engine.state import TreeState
from gpatch.worktree.layers import Layer
from gpatch.worktree.render import render

PATHS = ["a", "b", "c", "d/e"]


def content(serial):
    return b"".join(b"file %d, line %d\n" % (serial, line) for line in range(30))


def perform(tree, operation):
    verb, path, argument = operation
    if verb == "create":
        tree[path] = Blob(content(argument))
        return
    blob = tree.pop(path)
    if verb == "rename":
        tree[argument] = blob
    elif verb == "chmod":
        tree[path] = Blob(blob.data, blob.mode ^ REGULAR ^ EXECUTABLE)
    elif verb == "edit":
        tree[path] = Blob(blob.data.replace(b"line %d\n" % argument, b"edited\n"), blob.mode)


def random_fixes(random, upstream):
    tree, fixes = dict(upstream), []
    for number in range(random.randint(2, 6)):
        free = [path for path in PATHS if path not in tree]
        choices = [("create", path, number + 10) for path in free]
        for path in tree:
            choices += [("delete", path, None), ("chmod", path, None)]
            choices += [("edit", path, 10 + number)] * 3
            choices += [("rename", path, new) for new in free[:1]]
        before = dict(tree)
        perform(tree, operation := random.choice(choices))
        edits = {path: tree.get(path) for path in PATHS if tree.get(path) != before.get(path)}
        fixes.append((operation, Layer(f"fix{number}", edits)))
    return fixes


def needs_of(fixes):
    """A fix that brings or takes away a file is a barrier: nothing on its paths may pass it."""
    needs = []
    for (verb, *_), layer in fixes:
        sharing = [
            (index, earlier[0])
            for index, (earlier, other) in enumerate(fixes[: len(needs)])
            if other.edits.keys() & layer.edits.keys()
        ]
        can_pass = {("edit", "edit"), ("edit", "chmod"), ("chmod", "edit")}
        needs.append({index for index, earlier in sharing if (earlier, verb) not in can_pass})
    return needs


@settings(max_examples=int(os.environ.get("EXAMPLES", "40")))
@given(st.integers(0, 2**32).map(Random), st.sampled_from([b"", b"shifted\n"]))
@pytest.mark.slow
def test_any_selection_of_file_operations(random, shift):
    upstream = {path: Blob(content(serial)) for serial, path in enumerate(PATHS[:2])}
    fixes = random_fixes(random, upstream)
    layers = [layer for _, layer in fixes]
    stack = Stack(list(render(upstream, layers, {layer.fix: 3 for layer in layers})))
    if all(verb != "delete" for (verb, *_), _ in fixes):
        upstream = {path: Blob(shift + blob.data) for path, blob in upstream.items()}
    needs, every = needs_of(fixes), range(len(fixes))
    subsets = (set(some) for size in range(len(every) + 1) for some in combinations(every, size))
    selections = [chosen for chosen in subsets if all(needs[fix] <= chosen for fix in chosen)]

    state, files = 0, dict(upstream)
    for chosen in random.choices(selections, k=6):
        expected, goal = dict(upstream), sum(1 << fix for fix in chosen)
        for fix in sorted(chosen):
            perform(expected, fixes[fix][0])
        tree_state = TreeState(stack, files)
        assert not tree_state.drifted
        assert tree_state.allows(state)
        assert tree_state.with_needed(goal) == goal
        files = {
            path: blob for path, blob in (files | tree_state.edits(state, goal)).items() if blob
        }
        assert files == expected
        state = goal
