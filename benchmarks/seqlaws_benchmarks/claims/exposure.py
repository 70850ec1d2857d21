"""Meeting one's own mistakes: teacher forcing's gap, and searching past a bad step."""

from typing import get_args

import numpy as np

from seqlaws.claims import Claim
from seqlaws_benchmarks.claims.evidence import Measured, Runs, finding, mean_of
from seqlaws_benchmarks.training.dictionary import dictionary, examples
from seqlaws_benchmarks.training.loop import Method, Schedule, train
from seqlaws_benchmarks.training.pronunciation import CAP, WIDTH
from seqlaws_impls import numpy as backend
from seqlaws_impls.models import Config, build

_METHODS = get_args(Method)


def measure(seed: int, effort: float) -> Measured:
    data, found = dictionary(), {}
    sizes = len(data.letters), len(data.phonemes)
    config = Config("encoder_decoder", *sizes, bidirectional=True, context="attention")
    training, (sources, targets) = (
        examples(data.training),
        zip(*examples(data.validation), strict=True),
    )
    for method in _METHODS:
        schedule = Schedule(round(500 * effort), 48, 1e-2, method=method, seed=seed)
        model = build(config, train(config, training, schedule, progress=lambda *_: None))
        decoder, (tokens, _, mask) = model.decoder(sources), model.kit.padded(targets, "targets")
        for name, is_forced in (("forced", True), ("free", False)):
            logits = backend.unroll(decoder, tokens, teacher=np.full(tokens.shape, is_forced))
            found[f"{method} {name}"] = 100 * (logits.argmax(-1) == tokens)[mask[:, 0, 0]].mean()
        if method == "teacher_forcing":
            greedy = backend.greedy_search(decoder, max_length=CAP)
            beams = backend.beam_search(decoder, beam_width=WIDTH, max_length=CAP)
            gains = np.array(
                [beam[0][1] - own for beam, (_, own) in zip(beams, greedy, strict=True)]
            )
            found |= {"gain": gains.mean(), "better": 100 * np.mean(gains > 1e-4)}
            found["worse"] = 100 * np.mean(gains < -1e-4)
    return found


def claims(runs: Runs) -> list[Claim]:
    teacher, sampling, professor = (runs[f"{m} forced"] - runs[f"{m} free"] for m in _METHODS)
    task = "Spelling to pronunciation with a small attention model, on the validation words."
    gap = Claim(
        "Teacher forcing leaves a gap between forced and free-running accuracy. Scheduled sampling "
        "and professor forcing narrow it.",
        f"{task} Accuracy is that of each phoneme at its own position.",
        [
            finding("Teacher forcing leaves a gap", teacher),
            finding("Scheduled sampling narrows it", teacher - sampling),
            finding("Professor forcing narrows it", teacher - professor),
        ],
        {
            f"{method.replace('_', ' ')}, % right when {how}": mean_of(runs[f"{method} {how}"])
            for method in _METHODS
            for how in ("forced", "free")
        },
    )
    search = Claim(
        "Beam search finds likelier outputs than greedy search, on average.",
        f"{task} The beam has a width of {WIDTH}.",
        [finding("The beam's best has the higher log-probability", runs["gain"], "nats")],
        {f"% of words where the beam is {how}": mean_of(runs[how]) for how in ("better", "worse")},
    )
    return [gap, search]
