"""Ops with a plain PyTorch definition and, on CUDA, a Triton kernel."""
