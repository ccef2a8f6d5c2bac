"""The published models that ticl knows by name, and all fetching."""

from ticl.catalogue.models import MODELS, find_model

__all__ = ["MODELS", "find_model"]
