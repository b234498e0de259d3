from gpatch.engine.graph import DependencyGraph
from gpatch.proof.subsets import closed_masks


def test_up_to_256_all_are_tried():
    assert closed_masks(DependencyGraph([0, 0b1, 0])) == (
        [0b0, 0b1, 0b11, 0b100, 0b101, 0b111],
        False,
    )
    assert closed_masks(DependencyGraph([0] * 8)) == (list(range(256)), False)


def test_a_sample_is_the_same_each_time_and_contains_what_it_needs():
    needs = DependencyGraph([0, 0b1, *[0] * 37, 0b10])
    masks, is_sample = closed_masks(needs)
    assert is_sample
    assert len(set(masks)) == 256
    assert {0, 2**40 - 1} <= set(masks)
    assert all(needs.with_needed(mask) == mask for mask in masks)
    assert closed_masks(needs)[0] == masks
