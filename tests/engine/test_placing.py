"""Law 2: a hunk applies where all its lines match, inside its definition, or not at all."""

import pytest

from gpatch.engine.diff.blob import Blob
from gpatch.engine.nearest import beside_nearest
from gpatch.engine.plan import PriorState, plan_apply, plan_revert
from gpatch.engine.solver import (
    NO_MATCH,
    NOT_AT_BOTTOM,
    NOT_AT_TOP,
    ONLY_BY_HASH,
    OUT_OF_SCOPE,
    SEVERAL,
)
from gpatch.engine.stack import Stack
from gpatch.engine.text import find_definitions
from gpatch.worktree.layers import Layer
from gpatch.worktree.render import render

SHIFT = "# new upstream line\n"
ENDING = (
    "        a = 1\n        b = 2\n        c = 3\n        value = 'old'\n        return value\n\n"
)
TWINS = f"class Batch:\n    def first(self):\n{ENDING}    def second(self):\n{ENDING}X = 1\n"


def stack_from(*versions, context=3):
    blobs = [{"m.py": Blob(version.encode())} for version in versions]
    layers = [Layer(f"fix{number}", edits) for number, edits in enumerate(blobs[1:])]
    return Stack(list(render(blobs[0], layers, {layer.fix: context for layer in layers})))


def planned(stack, text, names=None):
    return plan_apply(stack, {"m.py": Blob(text.encode())}, PriorState(), names or stack.bit)


def applied(stack, text, names=None):
    return planned(stack, text, names).edits()["m.py"].data.decode()


def reason(stack, text):
    return planned(stack, text).drifts["fix0"][0].reason


def in_second(text, new):
    head, _, tail = text.rpartition("'old'")
    return head + new + tail


def test_a_hunk_applies_in_its_definition_though_another_ends_alike():
    fixed = in_second(TWINS, "'new'")
    stack = stack_from(TWINS, fixed, context=2)
    assert stack.patches[0].changes[0].hunks[0].scope == "Batch.second"
    assert applied(stack, SHIFT + TWINS) == SHIFT + fixed
    assert planned(stack, SHIFT + fixed).states == {"fix0": "applied"}


def test_the_only_match_does_not_count_outside_the_definition():
    stack = stack_from(TWINS, in_second(TWINS, "'new'"), context=2)
    assert reason(stack, in_second(TWINS, "'edited'")) == OUT_OF_SCOPE


def test_without_a_definition_only_the_hash_tells_two_matches_apart():
    fixed = in_second(TWINS, "'new'")
    stack = stack_from(TWINS, fixed, context=2)
    stack.patches[0].changes[0].hunks[0].scope = ""
    assert applied(stack, TWINS) == fixed
    assert reason(stack, TWINS + SHIFT) == SEVERAL
    assert reason(stack, fixed + SHIFT) == SEVERAL


def test_context_is_widened_until_the_hunk_matches_once():
    upstream = TWINS.replace("    def second(self):\n", "")
    fixed = in_second(upstream, "'new'")
    stack = stack_from(upstream, fixed, context=2)
    [hunk] = stack.patches[0].changes[0].hunks
    assert (hunk.twin, hunk.margins()) == (False, (3, 3))
    assert applied(stack, SHIFT + upstream) == SHIFT + fixed


def test_only_the_ambiguous_hunk_is_widened_and_hunks_that_touch_are_merged():
    block = "a\nb\nc\nold\nd\ne\nf\n"
    rest = "".join(f"line {n}\n" for n in range(20))
    upstream = f"{rest}{block}x\nnear\ny\nz\nw\n{block}end\n"
    fixed = upstream.replace("old", "new", 1).replace("near", "NEAR").replace("line 5", "five")
    far, merged = stack_from(upstream, fixed, context=1).patches[0].changes[0].hunks
    assert far.margins() == (1, 1)
    assert merged.margins() == (3, 3)
    assert b"-old\n" in merged.lines
    assert b"-near\n" in merged.lines


def test_an_insertion_gets_context_even_if_none_is_asked_for():
    upstream = "".join(f"line {n}\n" for n in range(9))
    fixed = upstream.replace("line 2\n", "new\nline 2\n").replace("line 7", "seven")
    stack = stack_from(upstream, fixed, context=0)
    assert [hunk.margins() for hunk in stack.patches[0].changes[0].hunks] == [(1, 1), (0, 0)]
    assert applied(stack, SHIFT + upstream) == SHIFT + fixed


def test_a_hunk_that_no_context_makes_unique_is_a_twin_and_applies_only_by_hash():
    half = "same\n" * 500
    stack = stack_from(f"{half}old\n{half}" * 2, f"{half}new\n{half}{half}old\n{half}")
    [hunk] = stack.patches[0].changes[0].hunks
    assert (hunk.twin, hunk.margins()) == (True, (3, 3))
    assert applied(stack, f"{half}old\n{half}" * 2) == f"{half}new\n{half}{half}old\n{half}"
    assert reason(stack, f"{half}other\n{half}{half}old\n{half}") == ONLY_BY_HASH


def test_a_fix_applies_alone_though_an_earlier_one_renames_its_definition():
    renamed = TWINS.replace("def second", "def other")
    stack = stack_from(TWINS, renamed, in_second(renamed, "'new'"), context=1)
    assert applied(stack, SHIFT + TWINS, ["fix1"]) == SHIFT + in_second(TWINS, "'new'")


def test_an_insertion_that_ends_like_its_context_is_not_applied_twice():
    upstream = "".join(f"line {n}\n" for n in range(9))
    stack = stack_from(upstream, upstream.replace("line 5\n", "new\nline 5\n"))
    hunk = stack.patches[0].changes[0].hunks[0]
    hunk.lines[4:4] = [b"+" + line[1:] for line in hunk.lines[:3]]
    hunk.new_count += 3
    once = applied(stack, SHIFT + upstream)
    assert once.count("new\n") == 1
    assert planned(stack, once).states == {"fix0": "applied"}


@pytest.mark.parametrize("place", [lambda text, new: text + new, lambda text, new: new + text])
def test_a_hunk_with_no_context_on_one_side_is_tied_to_that_edge(place):
    upstream = "".join(f"line {n}\n" for n in range(9))
    stack = stack_from(upstream, place(upstream, "new\n"))
    shifted = upstream.replace("line 4\n", "line 4\n" + SHIFT)
    assert applied(stack, shifted) == place(shifted, "new\n")
    assert planned(stack, place(shifted, "new\n")).states == {"fix0": "applied"}
    assert reason(stack, place(shifted, "edited\n")) == NO_MATCH


def test_lines_beyond_a_fix_at_the_edge_are_named_as_the_cause_and_shown():
    upstream = "".join(f"line {n}\n" for n in range(9))
    for fixed, target, expected in (
        (upstream + "new\n", upstream + "new\nextra\n", NOT_AT_BOTTOM),
        ("new\n" + upstream, "extra\nnew\n" + upstream, NOT_AT_TOP),
    ):
        [drift] = planned(stack_from(upstream, fixed), target).drifts["fix0"]
        assert drift.reason == expected
        _, rows = beside_nearest(drift.hunk, target.encode(), was_applied=True)
        assert [line for kind, _, line in rows if kind != "both"] == [b"extra\n"]


def test_every_second_of_many_fixes_in_one_shifted_file():
    lines = [f"v{number} = 0\n" for number in range(70)]
    versions = ["".join(lines)]
    for number in range(5, 65):
        lines[number] = f"v{number} = 1\n"
        versions.append("".join(lines))
    stack = stack_from(*versions)
    half = applied(stack, SHIFT + versions[0], list(stack.bit)[::2])
    assert half == SHIFT + "".join(f"v{n} = {int(n in range(5, 65, 2))}\n" for n in range(70))
    assert applied(stack, half) == SHIFT + versions[-1]
    reverted = plan_revert(stack, {"m.py": Blob(half.encode())}, PriorState(), None).edits()
    assert reverted["m.py"].data.decode() == SHIFT + versions[0]


def test_definitions_see_through_strings_comments_and_brackets():
    source = b'''class A:
    @decorated(
        1,
    )
    async def f(
        self,
    ):
        text = """
def not_one():
"""
# a comment at the margin
        return "#", 'def x():'

    def g(self): pass
y = 1
'''
    spans = find_definitions(source)
    assert set(spans) == {"A", "A.f", "A.g"}
    assert spans["A.f"] == [(source.index(b"    @dec"), source.index(b"    def g"))]
    assert spans["A"] == [(0, source.index(b"y = 1"))]
