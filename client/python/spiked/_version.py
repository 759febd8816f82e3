"""The version of every part of spiked: the build reads it here."""

__version__ = "0.2.0"
