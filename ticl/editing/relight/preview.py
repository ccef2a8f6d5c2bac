"""One photo under changing settings, at the size of a screen.

A finished preview is the editor's own work, painted on a smaller copy. A draft does the same from a shrunken
scene, which is quick enough to follow a slider.
"""

import copy
import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from ticl.editing.editor import Edit, Editor, OnStep, Request
from ticl.editing.guide import load_guide
from ticl.editing.output import deliver
from ticl.editing.panorama import as_edited, edit_seamlessly
from ticl.editing.relight.editor import RelightEditor
from ticl.editing.relight.perception import perceive
from ticl.editing.relight.settings import RelightSettings
from ticl.generators.base import Painter
from ticl.generators.relight.look import LIMITS
from ticl.generators.relight.masks import Masks
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.scene import Scene
from ticl.generators.relight.style import Controls
from ticl.images.photo import Photo
from ticl.options import options_of
from ticl.sun import Light

SHOWN_SIDE = 1600
_DRAFT_SIDE, _DRAFT_LIGHT_SIDE = 900, 560
_ROUGH_SIDE = 340  # the most that can be analysed anew in a draft's time
_SCENES_KEPT = 3  # each takes about 150 MB


@functools.lru_cache(maxsize=8)
def _editor_without_controls(settings: RelightSettings) -> RelightEditor:
    return RelightEditor(settings, load_guide(settings))


def _editor(settings: RelightSettings) -> RelightEditor:
    """Moving a slider must not measure the `like` photograph again."""
    controls = {name: value for name, value in settings.changed().items() if name in options_of(Controls)}
    editor = copy.copy(_editor_without_controls(replace(settings, **dict.fromkeys(controls))))  # type: ignore[arg-type]
    editor.settings, editor.style = settings, replace(editor.style, **controls)
    return editor


@dataclass(frozen=True)
class _Analysed:
    draft: Scene
    whole: Scene | None = None


class Preview:
    def __init__(self, photo: Photo, settings: RelightSettings) -> None:
        """Of `settings`, only the head and the device count here."""
        guide = _editor(settings).guide
        (self._seen,) = perceive([as_edited(photo)], guide)
        self.original = photo.shrunk(SHOWN_SIDE)
        self._small = self.original.shrunk(_DRAFT_SIDE)
        self._scenes: dict[tuple, _Analysed] = {}
        self._untuned = self._tuned = torch.zeros(1, len(LIMITS), device=guide.device)

    @property
    def indoors(self) -> bool:
        return self._seen.setting.indoors > 0.5

    def picture(self, settings: RelightSettings, light: Light, masks: Masks, *, draft: bool = False) -> Photo:
        photo = self._small if draft else self.original
        return deliver(self._seamless(settings, Request(photo, light, masks=masks), draft), photo)

    def masks(self, settings: RelightSettings, corrected: Masks) -> Masks:
        """The sky and the windows that the edit would use."""
        edit = self._seamless(settings, Request(self.original, self._seen.light, masks=corrected), False)
        assert edit.masks
        return edit.masks

    def _seamless(self, settings: RelightSettings, request: Request, draft: bool) -> Edit:
        edit_one = functools.partial(self._edit, _editor(settings), draft=draft)

        class Previewing(Editor):
            def edit(self, requests: Sequence[Request], on_step: OnStep | None = None) -> list[Edit]:
                return list(map(edit_one, requests))

        return edit_seamlessly(Previewing(), [request], None)[0]

    def _edit(self, editor: RelightEditor, request: Request, draft: bool) -> Edit:
        scene, source = self._scene(editor.switches(request.masks), draft), self._seen.light

        @functools.cache  # and left undone where only the masks are wanted
        def painter() -> Painter:
            assert isinstance(request.source, Photo)
            lit = editor.light(scene, source, request.light)
            parameters = self._tuned if editor.schedule.steps else self._untuned  # a draft takes the last
            if editor.schedule.steps and not draft:
                with torch.enable_grad():
                    parameters = self._tuned = editor.tune([lit], [source], [request.light], None)[-1]
            return lit.painter(parameters, request.source.size, editor.settings.seed)

        picture = scene.image.to(editor.guide.device)
        return Edit(source=picture, paint=lambda rows, top: painter()(rows, top), masks=scene.masks)

    def _scene(self, switches: Switches, draft: bool) -> Scene:
        digests = (
            None if mask is None else hashlib.sha1(mask.tobytes()).digest()
            for mask in vars(switches.masks).values()
        )
        key = (switches.lights, switches.windows, switches.seed, *digests)
        known = self._scenes.get(key)
        if not draft and not (known and known.whole):
            whole = self._seen.scene(switches)
            known = _Analysed(whole.shrunk(_DRAFT_LIGHT_SIDE), whole)
        elif known is None:
            scale = _ROUGH_SIDE / max(self._seen.picture.shape[2:])
            height, width = (max(64, round(side * min(1, scale))) for side in self._seen.picture.shape[2:])
            rough = torch.nn.functional.adaptive_avg_pool2d(self._seen.picture, (height, width))
            known = _Analysed(replace(self._seen, picture=rough).scene(switches))
        # A new dictionary, as a draft may be reading the old one in another thread.
        others = [item for item in self._scenes.items() if item[0] != key]
        self._scenes = dict([*others, (key, known)][-_SCENES_KEPT:])
        return known.whole if known.whole and not draft else known.draft
