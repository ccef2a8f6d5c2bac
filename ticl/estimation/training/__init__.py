"""How estimators and the packaged heads are fitted."""
