"""Shiu's model, changed for chosen neurons and pathways. docs/variants.md defines each change."""

from ._variant import Variant

__all__ = ["Variant"]
