"""Which laws a model is held to."""

from seqlaws.model_protocol import Inspectable, Model, Scorer
from seqlaws_properties.models import laws, wiring
from seqlaws_properties.models.laws import ModelLaw

_OF_ALL = (
    laws.every_weight_is_loaded,
    laws.passes_are_repeatable,
    laws.padded_equals_alone,
    wiring.one_source_token_is_enough,
    wiring.predicted_token_is_hidden,
)
_OF_GENERATORS = (
    laws.cached_steps_equal_full_pass,
    laws.future_tokens_are_irrelevant,
    laws.cache_follows_beam_reorder,
    wiring.source_and_target_lengths_are_independent,
    wiring.output_probabilities_sum_to_one,
    laws.generate_keeps_to_the_cap,
    laws.generate_scores_equal_rescoring,
    laws.generate_agrees_with_greedy_search,
    laws.generate_agrees_with_beam_search,
)
_OF_INSPECTABLE = (
    wiring.backends_agree,
    wiring.empty_source_is_refused,
    wiring.last_state_context_is_the_last_state,
    wiring.loss_is_the_negated_score,
    wiring.tied_gradient_is_the_sum_over_steps,
)
LAWS: tuple[ModelLaw, ...] = (*_OF_INSPECTABLE[:1], *_OF_ALL, *_OF_GENERATORS, *_OF_INSPECTABLE[1:])

# These concern some models only, and are left out of the results of the others.
OCCASIONAL = (
    wiring.predicted_token_is_hidden,
    wiring.output_probabilities_sum_to_one,
    wiring.last_state_context_is_the_last_state,
    wiring.tied_gradient_is_the_sum_over_steps,
)


def applies(law: ModelLaw, model: Scorer) -> bool:
    if law in _OF_INSPECTABLE:
        return isinstance(model, Inspectable)
    return law in _OF_ALL or isinstance(model, Model)


def backend_laws(has_autodiff: bool) -> list[ModelLaw]:
    """Those that `seqlaws check` runs."""
    left_out = [laws.every_weight_is_loaded]
    left_out += [] if has_autodiff else [wiring.tied_gradient_is_the_sum_over_steps]
    return [law for law in LAWS if law not in left_out]
