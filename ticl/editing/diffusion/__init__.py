"""The paper's diffusion editor."""
