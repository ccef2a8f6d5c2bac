"""One StyleGAN2, sized from its checkpoint."""
