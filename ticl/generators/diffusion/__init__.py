"""One step of SD-Turbo or CycleGAN-Turbo, as a function of the text embedding."""

from ticl.errors import require

require("diffusion", "accelerate", "diffusers", "transformers")
