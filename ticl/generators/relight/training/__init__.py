"""How the relight editor's packaged networks are trained."""
