"""Whole sequence models, each written once over the backend protocol. See docs/systems.md."""

from seqlaws_impls.models.building import build, initial_weights
from seqlaws_impls.models.config import Config
from seqlaws_impls.models.storage import load, save
from seqlaws_impls.models.system import Generator, System

__all__ = ["Config", "Generator", "System", "build", "initial_weights", "load", "save"]
