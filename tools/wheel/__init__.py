"""Builds the Python package. pip and `./dev package` both come here, through pyproject.toml."""
