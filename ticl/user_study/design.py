"""Who sees what, and in which order."""

import random
from collections import Counter
from collections.abc import Sequence


def deal(groups: Sequence[str], per_rater: int, raters: int, rng: random.Random) -> list[list[int]]:
    """Scene numbers for each rater, mixing the groups evenly. The first few raters cover all scenes."""
    sizes, seen = Counter(groups), Counter[str]()
    places = {}
    for scene in rng.sample(range(len(groups)), len(groups)):
        places[scene] = (seen[groups[scene]] + 0.5) / sizes[groups[scene]], groups[scene]
        seen[groups[scene]] += 1
    deck = sorted(places, key=places.__getitem__)
    return [[deck[(rater * per_rater + k) % len(deck)] for k in range(per_rater)] for rater in range(raters)]


def orders(scenes: Sequence[Sequence[str]], hands: list[list[int]], rng: random.Random) -> list[list[str]]:
    """Each rater sees every edit of their scenes, one edit per scene in each round.

    A scene's edits rotate from one of its raters to the next (a Latin square), so each method is met first
    equally often. A scene never follows itself, if the rater has another left.
    """
    shuffled = [rng.sample(edits, len(edits)) for edits in scenes]
    turns = Counter[int]()
    lists = []
    for hand in hands:
        shown: list[tuple[int, str]] = []
        for round_ in range(max(len(scenes[scene]) for scene in hand)):
            due = [scene for scene in rng.sample(hand, len(hand)) if round_ < len(scenes[scene])]
            if shown and due[0] == shown[-1][0]:
                due.append(due.pop(0))
            shown += [(scene, shuffled[scene][(turns[scene] + round_) % len(scenes[scene])]) for scene in due]
        turns.update(hand)
        lists.append([edit for _, edit in shown])
    return lists


def with_checks(trials: list[str], checks: Sequence[str], rng: random.Random) -> list[str]:
    """One attention check somewhere in each equal part of the list, and never first."""
    mixed = list(trials)
    for part, check in reversed(list(enumerate(rng.sample(checks, len(checks))))):
        mixed.insert(1 + int((part + rng.random()) * len(trials) / len(checks)), check)
    return mixed
