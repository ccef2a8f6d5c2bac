"""Generated captions of scenes in every light, which cover the hours that photo collections lack."""

from collections.abc import Iterable
from dataclasses import dataclass

SCENES = (
    "a city street",
    "a town square",
    "a city skyline",
    "the rooftops of a small town",
    "a village in a valley",
    "a suburban house",
    "an old church",
    "a university campus",
    "a car park",
    "a highway",
    "a railway station",
    "a bridge over a river",
    "a harbour with boats",
    "an airfield",
    "a building site",
    "a park with trees",
    "a garden",
    "a sandy beach",
    "a rocky coast",
    "a lake",
    "a mountain range",
    "a snowy ski resort",
    "a forest",
    "farm fields",
    "a country road",
    "a desert",
    "a temple",
    "people at a market",
    "a person outdoors",
    "a room with a window",
)

# Cycled over the scenes, so that the kind of picture says nothing about the hour.
MEDIA = ("a photo of {}", "a webcam view of {}", "{}", "a snapshot of {}", "a security camera image of {}")

PHOTO_FRAME, WEBCAM_FRAME = "a photo taken {}.", "a webcam image {}."
FRAMES = (PHOTO_FRAME, "an outdoor scene {}.", WEBCAM_FRAME, "a town {}.", "a landscape {}.")


@dataclass(frozen=True)
class Period:
    """Wordings of one light, and when the ordinary day of `ticl.sun` has it."""

    start: float
    end: float  # past 24 if it runs over midnight
    wordings: tuple[str, ...]


PERIODS = {
    "night": Period(
        20.2,
        28.8,
        (
            "at night",
            "in the dark of night",
            "at night under a black sky",
            "at night, lit by street lamps",
            "at night under the stars",
            "by moonlight",
            "at night, almost completely black, with a few points of light",
            "at night, dark and grainy",
            "on a foggy night with glowing lights",
        ),
    ),
    "evening": Period(
        20.0,
        23.5,
        (
            "in the evening after dark, with all the lights on",
            "brightly illuminated at night",
            "at 9 pm",
            "on a busy evening, lights shining",
        ),
    ),
    "small hours": Period(
        0.0,
        4.8,
        (
            "in the dead of night, empty, with the lights off",
            "at 3 am",
            "after midnight, dark and deserted",
            "in the small hours of the night",
        ),
    ),
    "dawn": Period(
        4.9,
        5.9,
        (
            "at dawn",
            "at first light, before sunrise",
            "in the dim blue light of daybreak",
            "in the pre-dawn twilight",
        ),
    ),
    "sunrise": Period(
        5.8,
        6.6,
        (
            "at sunrise",
            "as the sun comes up",
            "at sunrise with mist and a pink sky",
            "in the first rays of the morning sun",
        ),
    ),
    "early morning": Period(
        6.4,
        8.6,
        (
            "early in the morning",
            "at 7 am",
            "on a misty morning",
            "on a frosty morning in low sun",
            "in the morning fog",
        ),
    ),
    "morning": Period(
        8.0,
        11.3,
        ("in the morning", "at 10 am", "on a clear, fresh morning", "in the morning sunshine"),
    ),
    "noon": Period(
        10.8,
        14.2,
        ("at noon", "at midday", "in harsh midday sun with short shadows", "with the sun high overhead"),
    ),
    "sunny day": Period(
        9.0,
        16.0,
        (
            "during the day",
            "in broad daylight",
            "on a sunny day under a blue sky",
            "on a bright day with white clouds",
        ),
    ),
    "grey day": Period(
        8.0,
        17.0,
        (
            "on an overcast day",
            "on a grey, cloudy day",
            "on a rainy day",
            "in flat daylight under a white sky",
        ),
    ),
    "afternoon": Period(
        13.5,
        17.0,
        ("in the afternoon", "at 3 pm", "on a warm afternoon", "in the afternoon sunshine"),
    ),
    "golden hour": Period(
        17.0,
        18.7,
        (
            "in the late afternoon",
            "at golden hour",
            "in warm, low sunlight with long shadows",
            "in the golden evening sun",
        ),
    ),
    "sunset": Period(
        18.5,
        19.3,
        (
            "at sunset",
            "as the sun goes down",
            "at sunset under an orange sky",
            "at sundown with red and pink clouds",
            "silhouetted against the setting sun",
        ),
    ),
    "dusk": Period(
        19.2,
        20.1,
        (
            "at dusk",
            "at blue hour",
            "in the evening twilight, after sunset",
            "at dusk under a deep blue sky as the lights come on",
            "at nightfall",
        ),
    ),
}

WORDINGS = [(wording, period) for period in PERIODS.values() for wording in period.wordings]


def captions() -> list[str]:
    """Every scene in every wording, scene by scene."""
    subjects = [MEDIA[index % len(MEDIA)].format(scene) for index, scene in enumerate(SCENES)]
    return [f"{subject} {wording}." for subject in subjects for wording, _ in WORDINGS]


def framed(phrases: Iterable[str]) -> list[str]:
    return [frame.format(phrase) for phrase in phrases for frame in FRAMES]


def on_the_dial(*hours: int) -> list[str]:
    return [f"at {hour % 12 or 12} {'am' if hour < 12 else 'pm'}" for hour in hours]


# Phrases for the same height of the sun before and after noon.
MIRRORED = {
    "twilight": (on_the_dial(5, 6, 7), on_the_dial(19, 18, 17)),
    "day": (on_the_dial(8, 9, 10), on_the_dial(16, 15, 14)),
    "day, 24-hour clock": (["at 08:00", "at 09:00", "at 10:00"], ["at 16:00", "at 15:00", "at 14:00"]),
    "words": (["in the morning", "early in the morning"], ["in the evening", "early in the evening"]),
    "night": (PERIODS["small hours"].wordings, PERIODS["evening"].wordings),
}
