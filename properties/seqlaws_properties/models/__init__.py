"""The laws of whole models, and of converted copies of them."""

from seqlaws_properties.models.choosing import LAWS, backend_laws
from seqlaws_properties.models.copies import COPY_LAWS, judge_copy
from seqlaws_properties.models.judging import judge_backend, judge_model

__all__ = ["COPY_LAWS", "LAWS", "backend_laws", "judge_backend", "judge_copy", "judge_model"]
