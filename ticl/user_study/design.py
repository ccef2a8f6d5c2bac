"""Who sees what, and in which order."""

import itertools
import random
from collections import Counter
from collections.abc import Mapping, Sequence


def assign_scenes(groups: Sequence[str], per_rater: int, raters: int, rng: random.Random) -> list[list[int]]:
    """Scene numbers for each rater, mixing the groups evenly. The first few raters cover all scenes."""
    sizes, seen = Counter(groups), Counter[str]()
    places = {}  # each group is spread evenly from 0 to 1, so sorting by place interleaves the groups
    for scene in rng.sample(range(len(groups)), len(groups)):
        places[scene] = (seen[groups[scene]] + 0.5) / sizes[groups[scene]], groups[scene]
        seen[groups[scene]] += 1
    queue = itertools.cycle(sorted(places, key=places.__getitem__))
    return [list(itertools.islice(queue, per_rater)) for _ in range(raters)]


def order_trials(
    scenes: Sequence[Sequence[str]], scenes_by_rater: list[list[int]], rng: random.Random
) -> list[list[str]]:
    """Each rater sees every edit of their scenes, one edit per scene in each round.

    A scene's edits rotate from one of its raters to the next (a Latin square), so each method is met first
    equally often. A scene never follows itself, if the rater has another left.
    """
    shuffled = [rng.sample(edits, len(edits)) for edits in scenes]
    turns = Counter[int]()
    lists = []
    for own in scenes_by_rater:
        shown: list[tuple[int, str]] = []
        for round_ in range(max(len(scenes[scene]) for scene in own)):
            due = [scene for scene in rng.sample(own, len(own)) if round_ < len(scenes[scene])]
            if shown and due[0] == shown[-1][0]:
                due.append(due.pop(0))
            shown += [(scene, shuffled[scene][(turns[scene] + round_) % len(scenes[scene])]) for scene in due]
        turns.update(own)
        lists.append([edit for _, edit in shown])
    return lists


def alternate_sides(
    lists: list[list[str]], mirrors: Mapping[str, str], rng: random.Random
) -> list[list[str]]:
    """Give every second rater of a pair its mirror, the same two edits with A and B exchanged."""
    turns = {pair: itertools.cycle(rng.sample([pair, mirror], 2)) for pair, mirror in mirrors.items()}
    return [[next(turns[pair]) for pair in order] for order in lists]


def with_checks(trials: list[str], checks: Sequence[str], rng: random.Random) -> list[str]:
    """One attention check somewhere in each equal part of the list, and never first."""
    mixed = list(trials)
    for part, check in reversed(list(enumerate(rng.sample(checks, len(checks))))):
        mixed.insert(1 + int((part + rng.random()) * len(trials) / len(checks)), check)
    return mixed
