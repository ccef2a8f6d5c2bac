"""The text side of the baselines' directional losses."""

from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.sun import Light


def text_direction(clip: Clip, source_prompt: str, prompt: str, light: Light) -> Tensor:
    """Target minus source, each averaged over CLIP's ImageNet templates, [D]."""
    return clip.embed_templated(prompt.replace("{period}", light.period)) - clip.embed_templated(
        source_prompt
    )
