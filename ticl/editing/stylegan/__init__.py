"""The paper's StyleGAN2 editor."""
