"""Triton kernels as torch custom ops. `ops.dispatch` imports them on CUDA only.

All compute in float32, offset images in 64 bits and sum in a fixed order, image by image, so that a
result depends neither on the run nor on the batch. Picture sizes are never specialised on: the binary
that passed the check on a small example is the one that runs.
"""
