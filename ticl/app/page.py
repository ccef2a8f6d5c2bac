"""The page: its layout, and what each event asks of the shoot."""

import base64
import functools
import html
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from ticl.app import controls
from ticl.clock import format_clock
from ticl.editing.corrections import brushed, with_window_added, with_window_switched
from ticl.errors import TiclError
from ticl.images.photo import Photo
from ticl.sun import ORDINARY_DAY, parse_target
from ticl.workflow.shoot import Choices, Shoot, Shot


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


STYLE = _asset("page.css")
THEME = gr.themes.Base(
    primary_hue="amber",
    neutral_hue="zinc",
    font=["system-ui", "sans-serif"],
    font_mono=["ui-monospace", "monospace"],
).set(
    block_info_text_color="*neutral_600",
    button_primary_background_fill_hover="*primary_300",
    button_primary_background_fill_hover_dark="*primary_300",
    button_primary_text_color="#18181b",
    button_primary_text_color_dark="#18181b",
    button_primary_background_fill="*primary_400",
    button_primary_background_fill_dark="*primary_400",
)
# A preview skips the queue, and a slider that moves meanwhile gets one more for where it ended.
_LIVE: dict[str, Any] = {"queue": False, "trigger_mode": "always_last", "show_progress": "hidden"}


def jpeg(photo: Photo) -> bytes:
    Image.fromarray(photo.opaque().pixels).save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return file.getvalue()


def _inline(photo: Photo) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(photo)).decode()


class Page:
    def __init__(self, shoot: Shoot, start: Choices) -> None:
        self.shoot, self.start = shoot, start
        self._turns = itertools.count()  # pictures may arrive out of order
        self._last_draft = -1
        with gr.Blocks(title="ticl", analytics_enabled=False, fill_width=True) as self.blocks:
            self._lay_out()
            self._connect()

    def _lay_out(self) -> None:
        self.current = gr.State(0)
        with gr.Row(elem_id="studio"):
            with gr.Column(scale=1, elem_id="view"):
                self.stage = gr.HTML(
                    {},
                    html_template=_asset("stage.html"),
                    js_on_load=_asset("stage.js"),
                    elem_id="stage",
                    apply_default_css=False,
                )
            with gr.Column(scale=0, min_width=380, elem_id="panel"):
                self.controls = controls.time_controls(self.start) | controls.look_controls(self.start)
                with gr.Accordion("More", open=False):
                    self.controls |= controls.further_controls()
                with gr.Row():
                    self.save_one = gr.Button("Save photo", size="md", variant="primary", min_width=100)
                    self.save_all = gr.Button("Save all", size="md", min_width=80)
                    self.adder = gr.UploadButton(
                        "Add photos", size="md", file_count="multiple", min_width=100, elem_id="add"
                    )
                self.report = gr.Textbox(label="Saved", visible=False, max_lines=8, elem_id="report")
                self.command = gr.Textbox(
                    label="The same picture, by command",
                    interactive=False,
                    max_lines=6,
                    buttons=["copy"],
                    elem_id="command",
                )

    def _connect(self) -> None:
        inputs, given = {self.current, *self.controls.values()}, self.controls
        show = {"inputs": inputs, "outputs": [self.stage, self.command], **_LIVE}
        draft = {"fn": functools.partial(self._show, True), **show}
        # `change` also fires when one control sets another.
        gr.on([self.blocks.load, *(control.change for control in given.values())], **draft)
        self.stage.apply(functools.partial(self._show, False), **show)
        self.stage.select(self._select, None, self.current, **_LIVE).then(**draft)
        self.stage.edit(self._correct, inputs, None, show_progress="hidden", trigger_mode="multiple").then(
            **draft
        )
        self.adder.upload(self._add, [self.adder, self.current], self.current).then(**draft)

        given["clock"].input(None, None, given["light"], js="() => null")
        given["light"].input(lambda name: parse_target(name).hours, given["light"], given["clock"], **_LIVE)
        plain = [given[name] for name in controls.PLAIN]
        given["look"].input(
            lambda look: [*controls.resting_values(look).values()], given["look"], plain, **_LIVE
        )

        for button, whole in ((self.save_one, False), (self.save_all, True)):
            button.click(
                functools.partial(self._save, whole), inputs, self.report, show_progress="hidden"
            ).then(**draft)

    def _chosen(self, values: dict) -> tuple[Shot, Choices]:
        if not self.shoot.shots:
            raise TiclError("add a photo first")
        named = {name: values[control] for name, control in self.controls.items()}
        return self.shoot.shots[values[self.current]], controls.choices_of(named, self.start)

    def _show(self, draft: bool, values: dict) -> tuple[dict, Any]:
        """The view for stage.js, and the command."""
        names = [str(shot.name) for shot in self.shoot.shots]
        view = {"turn": (turn := next(self._turns)), "names": names, "current": values[self.current]}
        if draft:
            self._last_draft = turn
        try:
            shot, choices = self._chosen(values)
            view["picture"] = _inline(self.shoot.picture(shot, choices, draft=draft))
            if not draft:
                view["original"] = _inline(self.shoot.original(shot, choices))
            # A finished picture is only a draft if the controls have moved since it was begun.
            view["draft"] = draft or self._last_draft > turn
        except (TiclError, OSError) as error:
            return view | {"problem": self.shoot.explain(error)}, gr.update(value="", info="")
        command = gr.update(value=self.shoot.command(shot, choices), info=self._before_running(shot, choices))
        return view | self._caption(shot, choices), command

    def _caption(self, shot: Shot, choices: Choices) -> dict[str, str]:
        light, day = self.shoot.light(shot, choices)
        notes = [choices.target.name or light.period, *[f"true sun on {day}"] * (day != ORDINARY_DAY)]
        notes += [" and ".join(shot.corrections) + " corrected"] * bool(shot.corrections)
        return {"time": format_clock(choices.target.hours), "caption": " · ".join(notes)}

    def _before_running(self, shot: Shot, choices: Choices) -> str:
        like = choices.settings.like
        notes = {
            "Save first, which writes its masks.": self.shoot.needs_saving_for_its_command(shot),
            "Run it in the photo's folder.": self.shoot.is_copy(shot.path),
            "Add the folder of the look's photograph.": like and self.shoot.is_copy(like),
        }
        return " ".join(note for note, applies in notes.items() if applies)

    def _select(self, event: gr.EventData) -> int:
        return range(len(self.shoot.shots))[event.index]

    def _correct(self, values: dict, event: gr.EventData) -> None:
        try:
            shot, choices = self._chosen(values)
            correct = functools.partial(self.shoot.correct, shot, choices)
            match event.action:
                case "undo":
                    self.shoot.undo(shot)
                case "reset":
                    self.shoot.reset(shot)
                case "switch":
                    correct("windows", lambda mask: with_window_switched(mask, event.points[0]))
                case "box":
                    correct(
                        "windows", lambda mask: with_window_added(mask, event.points[0], event.points[-1])
                    )
                case "sky" | "ground":
                    correct(
                        "sky", lambda mask: brushed(mask, event.points, event.width, event.action == "sky")
                    )
        except (TiclError, OSError) as error:
            _warn(self.shoot.explain(error))

    def _add(self, files: list[str], current: int) -> int:
        count = len(self.shoot.shots)
        for file in files:
            for problem in self.shoot.add([file]):
                _warn(problem)
        return count if len(self.shoot.shots) > count else current

    def _save(self, whole: bool, values: dict) -> Iterator[Any]:
        try:
            shot, choices = self._chosen(values)
        except TiclError as error:
            yield gr.update(visible=True, label="Not saved", value=str(error))
            return
        shots, saved = list(self.shoot.shots) if whole else [shot], 0
        lines: list[str] = []
        for number, shot in enumerate(shots, 1):
            yield gr.update(visible=True, label=f"Saving {number} of {len(shots)}…", value="\n".join(lines))
            outcome = self.shoot.save(shot, choices)
            saved += not outcome.error
            lines.append(
                str(outcome) if outcome.error else "; ".join([str(outcome.output), *outcome.remarks])
            )
        yield gr.update(label=f"Saved {saved} of {len(shots)}", value="\n".join(lines))


def _warn(message: str) -> None:
    gr.Warning(html.escape(message), title="")  # Gradio shows it as HTML
