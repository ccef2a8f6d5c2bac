"""Streaming one video from its file, through the editor, to another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ticl.editing.settings import EditSettings
from ticl.errors import enough_memory
from ticl.images.label import labelled
from ticl.images.mask import fit_mask
from ticl.images.video import Frame, open_clip
from ticl.workflow.outcome import Outcome
from ticl.workflow.plan import RunPlan

if TYPE_CHECKING:
    from ticl.editing.editor import Editor, OnStep


@enough_memory("to edit the video")
def edit_video(
    source: Path,
    output: Path,
    plan: RunPlan,
    load_editor: Callable[[EditSettings], "Editor"],
    on_frame: "OnStep | None" = None,
) -> Outcome:
    clip, options = open_clip(source), plan.options
    clip = clip.shrunk(options.size) if options.size else clip
    light, assumption = options.light_for(plan.target, clip.header)
    mask = None if plan.mask is None else fit_mask(plan.mask, clip.upright_size)

    from ticl.editing.output import paint_photo
    from ticl.images.write_video import write_clip

    editor, done = load_editor(plan.settings), 0

    def edited() -> Iterator[Frame]:
        nonlocal done
        for frame, paint in editor.clip(clip.frames(), light):
            photo = paint_photo(paint, frame.photo, editor.guide.device, options.strength, mask)
            yield replace(frame, photo=labelled(photo, options.label))
            done += 1
            if on_frame:
                on_frame(done, max(done, clip.frame_count))

    if on_frame:
        on_frame(0, clip.frame_count)
    write_clip(edited(), clip, output, mark=plan.mark(source), keep_gps=options.keep_gps, force=options.force)
    remarks = ["its HDR was mapped to standard range"] * clip.hdr
    remarks += ["tracks of data, subtitles or an unknown kind were left out"] * bool(clip.other_tracks)
    return Outcome(
        source=source,
        status="edited",
        output=output,
        light=light,
        assumption=assumption,
        facts={"frames": done},
        remarks=tuple(remarks),
    )
