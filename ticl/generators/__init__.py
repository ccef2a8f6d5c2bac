"""Differentiable renderers: relight, StyleGAN2 and one-step diffusion."""
