"""The laws of whole models, and of converted copies of them."""

from seqlaws_properties.models.copies import COPY_LAWS, judge_copy
from seqlaws_properties.models.judging import judge_model
from seqlaws_properties.models.laws import LAWS

__all__ = ["COPY_LAWS", "LAWS", "judge_copy", "judge_model"]
