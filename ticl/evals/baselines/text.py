"""The text side of the baselines' directional losses."""

from open_clip import OPENAI_IMAGENET_TEMPLATES
from torch import Tensor

from ticl.features.clip import Clip
from ticl.sun import Light


def text_direction(clip: Clip, source_prompt: str, prompt: str, light: Light) -> Tensor:
    """Target minus source, each averaged over CLIP's ImageNet templates, [D]."""
    source, target = (
        clip.embed_concept([template(text) for template in OPENAI_IMAGENET_TEMPLATES])
        for text in (source_prompt, prompt.replace("{period}", light.period))
    )
    return target - source
