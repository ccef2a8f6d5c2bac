"""The page's controls, and the options that they stand for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import gradio as gr

from ticl.clock import format_clock
from ticl.editing.relight.editor import STEPS
from ticl.editing.relight.settings import RelightSettings
from ticl.generators.relight.style import LOOK_NAMES, Controls
from ticl.options import options_of
from ticl.sun import parse_target
from ticl.workflow.shoot import Choices

LIGHTS = ("sunrise", "noon", "golden hour", "sunset", "blue hour", "night")
PLAIN = options_of(Controls)
_NO_LOOK = "plain"
# Where a control rests if neither the look nor the user has set it.
_RESTING = {"exposure": 0.0, "warmth": 0.0, "windows": "some", "lamps": 1.0, "sun_at": "auto"}
_SUN_PLACES = [("auto", "auto"), ("left", 0.1), ("middle", 0.5), ("right", 0.9)]

Values = Mapping[str, Any]


def resting_values(look: str | None) -> dict[str, Any]:
    style = RelightSettings(look=None if look == _NO_LOOK else look).style()
    return {name: _RESTING.get(name) if (value := getattr(style, name)) is None else value for name in PLAIN}


def _plain_control(name: str, value: Any) -> Any:
    option, label = PLAIN[name], name.replace("_", " ").capitalize()
    if name == "sun_at":
        own = [("the look's", value)] * (value not in dict(_SUN_PLACES).values())
        return gr.Radio(_SUN_PLACES + own, value=value, label="Where the horizon glows", min_width=300)
    if option.within:
        slider = gr.Slider(*option.within, value=value, step=0.05, label=label, buttons=[], min_width=160)
        slider.preprocess = lambda typed: typed  # the settings check it, and Gradio would log a traceback
        return slider
    return gr.Radio(list(get_args(option.type)), value=value, label=f"Lit {name}", min_width=160)


def time_controls(start: Choices) -> dict[str, Any]:
    hours = start.target.hours
    light = next((name for name in LIGHTS if start.target.name and parse_target(name).hours == hours), None)
    light = light or start.target.name
    lights = [name for name in dict.fromkeys([*LIGHTS, light]) if name]
    return {
        "clock": gr.Slider(0, 24, value=hours, step=0.05, label="Clock", buttons=[], elem_id="clock"),
        "light": gr.Radio(lights, value=light, label="Light", show_label=False, elem_id="light"),
    }


def look_controls(start: Choices) -> dict[str, Any]:
    look = start.settings.for_target(start.target).look or _NO_LOOK
    looks = [(Path(name).name, name) for name in dict.fromkeys([_NO_LOOK, *LOOK_NAMES, look])]
    controls, resting = (
        {"look": gr.Radio(looks, value=look, label="Look", elem_id="look")},
        resting_values(look),
    )
    with gr.Row():
        return controls | {name: _plain_control(name, value) for name, value in resting.items()}


def further_controls() -> dict[str, Any]:
    return {
        "like": gr.File(label="Take the look from a photograph", height=110, elem_id="like"),
        "label": gr.Textbox("", label="Disclosure", placeholder="Virtual twilight", max_lines=1),
        "size": gr.Dropdown(
            [("full size", 0), 4096, 3000, 2048, 1024], value=0, label="Longest side", filterable=False
        ),
        "guided": gr.Checkbox(label="Tune each photo's light on its own"),
        "ordinary_day": gr.Checkbox(label="Ignore the photo's date and GPS"),
    }


def choices_of(values: Values, start: Choices) -> Choices:
    """With the fewest options that say it."""
    look, resting = values["look"], resting_values(values["look"])
    target = values["light"] or format_clock(values["clock"] % 24)
    given = {name: values[name] for name in PLAIN if values[name] not in (resting[name], "auto")}
    given |= {name: values[name] or None for name in ("like", "size", "ordinary_day")}
    given |= {"label": values["label"].strip() or None, "device": start.settings.device}
    if (target, look) == ("blue hour", "twilight"):
        target = "twilight"
    elif look != _NO_LOOK:
        given["look"] = look
    follows_a_look = look != _NO_LOOK or bool(values["like"])
    if values["guided"] == follows_a_look:  # otherwise it is what the editor does unasked
        given["steps"] = STEPS * values["guided"]
    return Choices.of(target, given)
