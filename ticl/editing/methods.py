"""From settings to a loaded editor."""

import importlib

from ticl.backbones.clip import load_clip
from ticl.devices import pick_device
from ticl.editing.editor import Editor
from ticl.editing.guide import Guide
from ticl.editing.settings import EditSettings
from ticl.estimation.head_file import load_head


def load_guide(settings: EditSettings) -> Guide:
    device = pick_device(settings.device)
    head = load_head(settings.head).to(device)
    return Guide(load_clip(head.backbone, device, head.preprocessing), head)


def load_editor(settings: EditSettings) -> Editor:
    # By name, so that only the chosen method's packages are imported.
    method = importlib.import_module(f"ticl.editing.{settings.method}.editor")
    return method.load_editor(settings, load_guide(settings))
