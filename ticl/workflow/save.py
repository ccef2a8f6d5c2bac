"""The two ends of one task: its request, and from its edit to files and an outcome."""

from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path

import torch

from ticl.backbones.named import PREVIEW_SIDE
from ticl.editing.editor import Edit, Editor, Request
from ticl.editing.output import deliver, to_pixels
from ticl.editing.scene_kept import remark_on_loss, scene_kept
from ticl.images.formats import written_format
from ticl.images.label import labelled
from ticl.images.photo import Photo
from ticl.images.sheet import contact_sheet
from ticl.images.write import write_photo
from ticl.sun import Light
from ticl.workflow.latents import load_latent, save_latent
from ticl.workflow.mask_files import MASK_KINDS, mask_picture
from ticl.workflow.outcome import Outcome, remark_on_miss
from ticl.workflow.plan import Loaded, RunPlan

COMPARE_SIDE = 2048
STRIP_PICTURES = 8


def request_for(item: Loaded, editor: Editor) -> Request:
    source = item.task.source if isinstance(item.task.source, int) else item.photo
    assert source is not None
    latent = load_latent(item.task.latent, editor.latent_space()) if item.task.latent else None
    return Request(
        source, item.light, latent=latent, keep_frames="steps" in item.task.files, masks=item.masks
    )


def save_edit(
    item: Loaded, edit: Edit, editor: Editor, plan: RunPlan, pool: Executor
) -> tuple[Outcome, Future]:
    """The files are written in `pool` while the result's time is estimated."""
    task, options = item.task, plan.options
    result = deliver(edit, item.photo, options.strength, item.mask)
    saved = pool.submit(_save, item, edit, labelled(result, options.label), editor, plan)

    picture = torch.from_numpy(result.preview(PREVIEW_SIDE))
    source = torch.from_numpy(item.photo.preview(PREVIEW_SIDE)) if item.photo else edit.source
    kept, (hours_after, light_after) = scene_kept(source, picture), editor.read_time(picture)
    if edit.hours_before is None:
        hours_before, light_before = editor.read_time(source)
    else:
        hours_before, light_before = edit.hours_before, edit.light_before or Light.at(edit.hours_before)

    remarks = [remark_on_loss(kept)]
    if options.strength == 1 and item.mask is None:
        remarks.append(remark_on_miss(item.light, light_after, light_before))
    if result.alpha is not None and written_format(task.output) == "JPEG":
        remarks.append("JPEG has no transparency, so the picture was laid on white")
    extras = tuple(path for product, path in task.files.items() if product != "edit")
    outcome = Outcome(
        source=task.source,
        status="edited",
        output=task.output,
        extras=extras,
        hours_before=hours_before,
        hours_after=hours_after,
        light_before=light_before,
        light_after=light_after,
        light=item.light,
        assumption=item.assumption,
        scene_kept=kept,
        facts=edit.facts,
        remarks=tuple(filter(None, remarks)),
    )
    return outcome, saved


def _save(item: Loaded, edit: Edit, result: Photo, editor: Editor, plan: RunPlan) -> None:
    files = item.task.files
    if "edit" in files:
        write_result(result, files["edit"], item.mark, plan)
    if "compare" in files:
        pair = item.photo or Photo(to_pixels(edit.source)), result
        row = [photo.shrunk(COMPARE_SIDE).opaque().pixels for photo in pair]
        sheet = contact_sheet([row], ["before", plan.target.label])
        write_result(replace(result, pixels=sheet, alpha=None), files["compare"], item.mark, plan)
    if "steps" in files:
        frames = edit.frames
        picks = torch.linspace(0, len(frames) - 1, min(len(frames), STRIP_PICTURES - 1)).round().long()
        row = [to_pixels(image) for image in (edit.source, *(frames[pick] for pick in picks))]
        sheet = contact_sheet([row], ["source", *[""] * (len(row) - 2), plan.target.label])
        write_result(replace(result, pixels=sheet, alpha=None), files["steps"], item.mark, plan)
    for kind in filter(files.__contains__, MASK_KINDS):
        picture = mask_picture(getattr(edit.masks, kind), result.size)
        write_photo(picture, files[kind], mark=item.mark, force=plan.options.force)
    if "latent" in files and edit.latent is not None:
        save_latent(edit.latent, files["latent"], editor.latent_space(), force=plan.options.force)


def write_result(photo: Photo, path: Path, mark: dict[str, str], plan: RunPlan) -> None:
    options = plan.options
    write_photo(
        photo,
        path,
        mark=mark,
        keep_gps=options.keep_gps,
        keep_thumbnail=options.keep_thumbnail,
        quality=options.quality,
        force=options.force,
    )
