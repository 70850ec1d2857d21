"""The protocol's formulas in mpmath, sharing no code with the spec.

Each operation takes its arguments by name, with floats as object arrays of `mpf`, and returns its
results in order. `rules` holds the conventions. The caller sets the precision.
"""

import numpy as np
from mpmath import mp

precise = np.vectorize(mp.mpf, otypes=[object])
exp = np.vectorize(mp.exp, otypes=[object])
tanh = np.vectorize(mp.tanh, otypes=[object])
sigmoid = np.vectorize(mp.sigmoid, otypes=[object])


class Tie(Exception):
    """A decision is too close to call, so there is more than one right result."""


def expect_gap(higher, lower):
    if higher - lower < 1e-9 * (1 + abs(higher)):
        raise Tie


def zeros(*shape):
    return np.full(shape, mp.zero)


def log_probs(row):
    shifted = row - max(row)
    return shifted - np.array([mp.log(sum(exp(shifted)))])


def probs(row):
    return exp(log_probs(row))


def softmax(rules, x, axis=-1):
    return np.apply_along_axis(probs, axis, x)


def log_softmax(rules, x, axis=-1):
    return np.apply_along_axis(log_probs, axis, x)


def sequence_log_prob(rules, logits, targets, lengths):
    return -cross_entropy(rules, logits, targets, lengths, "none").sum(1)


def cross_entropy(rules, logits, targets, lengths, reduction="token_mean", label_smoothing=0.0):
    losses, smoothing = zeros(*targets.shape), mp.mpf(label_smoothing)
    for b, length in enumerate(lengths):
        for t in range(length):
            row, target = -log_probs(logits[b, t]), targets[b, t]
            losses[b, t] = (1 - smoothing) * row[target]
            if smoothing:
                shared = row if rules["smoothing_classes"] == "all" else np.delete(row, target)
                losses[b, t] += smoothing * sum(shared) / len(shared)
    if reduction == "none":
        return losses
    count = {"token_mean": int(lengths.sum()), "sequence_mean": len(lengths), "sum": 1}[reduction]
    return np.array(losses.sum() / count)


def embed(rules, table, tokens):
    return table[tokens]


def linear(rules, x, weight, bias):
    return x @ weight.T + bias


def layer_norm(rules, x, gain, bias, eps=1e-5):
    def normalised(row):
        centred = row - sum(row) / len(row)
        return centred / mp.sqrt(sum(centred * centred) / len(row) + eps) * gain + bias

    return np.apply_along_axis(normalised, -1, x)


def pool(rules, states, lengths, mode="last"):
    reduce = {"last": lambda s: s[-1], "mean": lambda s: sum(s) / len(s), "max": max, "sum": sum}
    return np.array(
        [
            [reduce[mode](series) if length else mp.zero for series in row[:length].T]
            for row, length in zip(states, lengths, strict=True)
        ]
    )


def recur(rules, step, x, lengths, initial, reverse):
    """The outputs and final states of `step(input, *states) -> states`, row by row."""
    outputs = zeros(*x.shape[:2], initial[0].shape[1])
    finals = [zeros(*state.shape) for state in initial]
    for b, length in enumerate(lengths):
        states = [state[b] for state in initial]
        for t in reversed(range(length)) if reverse else range(length):
            states = step(x[b, t], *states)
            outputs[b, t] = states[0]
        if rules["outputs_at_padding"] == "carried":
            outputs[b, length:] = initial[0][b] if reverse else states[0]
        if length or rules["length_zero"] == "initial_state":
            for final, state in zip(finals, states, strict=True):
                final[b] = state
    return outputs, *finals


def or_zeros(x, w_hh, *states):
    return [zeros(len(x), w_hh.shape[1]) if state is None else state for state in states]


def by_gate(stacked, order):
    return dict(zip(order, np.split(stacked, len(order)), strict=True))


def rnn(rules, x, lengths, w_ih, w_hh, b_ih, b_hh, h0=None, reverse=False):
    def step(x, h):
        return [tanh(w_ih @ x + b_ih + w_hh @ h + b_hh)]

    return recur(rules, step, x, lengths, or_zeros(x, w_hh, h0), reverse)


def gru(rules, x, lengths, w_ih, w_hh, b_ih, b_hh, h0=None, reverse=False):
    w, u, b, d = (by_gate(part, rules["gru_gate_order"]) for part in (w_ih, w_hh, b_ih, b_hh))

    def step(x, h):
        r, z = (sigmoid(w[gate] @ x + b[gate] + u[gate] @ h + d[gate]) for gate in "rz")
        if rules["gru_reset"] == "after_product":
            n = tanh(w["n"] @ x + b["n"] + r * (u["n"] @ h + d["n"]))
        else:
            n = tanh(w["n"] @ x + b["n"] + u["n"] @ (r * h) + d["n"])
        return [(1 - z) * n + z * h]

    return recur(rules, step, x, lengths, or_zeros(x, w_hh, h0), reverse)


def lstm(rules, x, lengths, w_ih, w_hh, b_ih, b_hh, h0=None, c0=None, reverse=False):
    def step(x, h, c):
        raw = by_gate(w_ih @ x + b_ih + w_hh @ h + b_hh, rules["lstm_gate_order"])
        c = sigmoid(raw["f"] + rules["forget_bias"]) * c + sigmoid(raw["i"]) * tanh(raw["g"])
        return [sigmoid(raw["o"]) * tanh(c), c]

    return recur(rules, step, x, lengths, or_zeros(x, w_hh, h0, c0), reverse)


def attention(rules, q, k, v, mask=None, causal=False, scale=None):
    (batch, heads, queries, width), (_, key_heads, keys, _) = q.shape, k.shape
    attends = True if mask is None else mask == (rules["mask_polarity"] == "true_attends")
    attends = np.broadcast_to(attends, (batch, heads, queries, keys))
    lead = keys - queries if rules["causal_alignment"] == "bottom_right" else 0
    scale = 1 / mp.sqrt(width) if scale is None else mp.mpf(scale)
    result = zeros(batch, heads, queries, v.shape[-1])
    for b, h, i in np.ndindex(batch, heads, queries):
        shared = h // (heads // key_heads)
        seen = [j for j in range(keys) if attends[b, h, i, j] and (not causal or j <= i + lead)]
        if seen:
            result[b, h, i] = probs(k[b, shared, seen] @ q[b, h, i] * scale) @ v[b, shared, seen]
        elif rules["empty_attention_row"] == "uniform":
            result[b, h, i] = v[b, shared].sum(0) / keys
    return result


def additive_attention(rules, query, keys, lengths, w_query, w_key, w_score):
    context, weights = zeros(len(keys), keys.shape[2]), zeros(*keys.shape[:2])
    for b, length in enumerate(lengths):
        if length:
            scores = [w_score @ tanh(w_query @ query[b] + w_key @ key) for key in keys[b, :length]]
            weights[b, :length] = probs(np.array(scores))
            context[b] = weights[b, :length] @ keys[b, :length]
    return context, weights


def multi_head_attention(rules, x, memory, heads, mask=None, causal=False, **weights):
    def project(source, name):
        return linear(rules, source, weights[f"w_{name}"], weights[f"b_{name}"])

    q, k, v = (
        np.stack(np.split(channels, heads, -1), 1)
        for channels in (project(x, "q"), project(memory, "k"), project(memory, "v"))
    )
    attended = attention(rules, q, k, v, mask, causal)
    return project(np.concatenate([attended[:, h] for h in range(heads)], -1), "o")


def sampling_probs(rules, logits, temperature=1.0, top_k=None, top_p=None):
    result = zeros(*logits.shape)
    for b, row in enumerate(logits / temperature):
        kept = [token for token in np.argsort(-row) if mp.isfinite(row[token])]
        if top_k and top_k < len(kept):
            expect_gap(row[kept[top_k - 1]], row[kept[top_k]])
            kept = kept[:top_k]
        if top_p:
            mass = probs(row[kept]).cumsum()
            count = 1 + sum(mass[:-1] < top_p)
            if any(abs(partial - top_p) < 1e-9 for partial in mass[:-1]):
                raise Tie
            if count < len(kept):
                expect_gap(row[kept[count - 1]], row[kept[count]])
            kept = kept[:count]
        result[b, kept] = probs(row[kept])
    return result


def logits_after(decoder, row, tokens):
    state = decoder.select(decoder.start(), [row])
    for token in (decoder.bos, *tokens):
        logits, state = decoder.step(state, [token])
    return precise(logits[0])


def unroll(decoder, targets, teacher=None):
    result = zeros(*targets.shape, decoder.vocab_size)
    for b in range(len(targets)):
        fed = []
        for t, target in enumerate(targets[b]):
            result[b, t] = row = logits_after(decoder, b, fed)
            is_taught = teacher is None or teacher[b, t]
            fed += [target] if is_taught else best(dict(enumerate(row)), 1)
    return result


def best(scores, count):
    """The `count` highest of a dict's entries, best first."""
    ranked = sorted(scores, key=scores.get, reverse=True)
    if len(ranked) > count:
        expect_gap(scores[ranked[count - 1]], scores[ranked[count]])
    return {key: scores[key] for key in ranked[:count]}


class Search:
    """The sequences of one row of a decoder. Hypotheses are dicts from tokens to scores."""

    def __init__(self, rules, decoder, row, max_length, length_penalty):
        self.rules, self.decoder, self.row = rules, decoder, row
        self.cap, self.penalty = max_length, length_penalty

    def extended(self, live):
        grown, at_cap = {}, self.rules["eos_at_cap"]
        for tokens, total in live.items():
            choices = dict(enumerate(log_probs(logits_after(self.decoder, self.row, tokens))))
            if at_cap != "optional" and len(tokens) + 1 == self.cap:
                eos = self.decoder.eos
                choices = {eos: choices[eos] if at_cap == "forced" else mp.zero}
            grown |= {(*tokens, t): total + p for t, p in choices.items() if mp.isfinite(p)}
        return grown

    def ends(self, tokens):
        return tokens[-1] == self.decoder.eos or len(tokens) == self.cap

    def score(self, tokens, total):
        length = len(tokens)
        if tokens[-1] == self.decoder.eos and not self.rules["eos_in_length"]:
            length = max(1, length - 1)
        is_gnmt = self.rules["length_penalty_formula"] == "gnmt"
        return total / (mp.mpf(5 + length) / 6 if is_gnmt else mp.mpf(length)) ** self.penalty

    def finished(self, hypotheses):
        return {t: self.score(t, total) for t, total in hypotheses.items() if self.ends(t)}

    def unfinished(self, hypotheses):
        return {t: total for t, total in hypotheses.items() if not self.ends(t)}

    def every_sequence(self):
        live, finished = {(): mp.zero}, {}
        while live:
            grown = self.extended(live)
            finished |= self.finished(grown)
            live = self.unfinished(grown)
        return finished

    def beam(self, width):
        live, finished = {(): mp.zero}, {}
        while live:
            grown = self.extended(live)
            finished |= self.finished(best(grown, width))
            live = best(self.unfinished(grown), width)
        return best(finished, width)
