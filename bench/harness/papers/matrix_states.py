"""The peers' forms of the layers with a matrix state: chunks, or attention's quadratic form."""

from typing import Any

from .libraries import Library, Weights


def zero_state(o: Library, k: Any, v: Any) -> Any:
    return o.zeros((*k.shape[:2], k.shape[-1], v.shape[-1]), dtype=v.dtype)


def turned(x: Any) -> Any:
    return x.swapaxes(-1, -2)


def gated(o: Library, q: Any, k: Any, v: Any, g: Any, reads_first: bool = False) -> Any:
    """S = exp(g) S + outer(k, v), in GLA's factored form, which needs mild decays."""

    def prepare(q: Any, k: Any, v: Any, g: Any) -> Any:
        sums = g.cumsum(-2)
        from_start = o.exp(sums)
        q, k = q * (o.exp(sums - g) if reads_first else from_start), k / from_start
        within = o.tril(q @ turned(k), -reads_first) @ v
        return q, turned(k), v, within, turned(from_start[..., -1:, :])

    def step(state: Any, q: Any, k: Any, v: Any, within: Any, decay: Any) -> Any:
        return decay * (state + k @ v), q @ state + within

    return o.scan_chunks(prepare, step, zero_state(o, k, v), q, k, v, g)


def delta(o: Library, q: Any, k: Any, v: Any, erasers: Any, g: Any = None) -> Any:
    """S = exp(g) S, and then S += outer(k, v - erasers @ S), in the WY form."""

    def prepare(q: Any, k: Any, v: Any, erasers: Any, g: Any = None) -> Any:
        decays = []
        if g is not None:
            from_start = o.exp(g.cumsum(-2))
            q, k, erasers = q * from_start, k / from_start, erasers * from_start
            decays = [turned(from_start[..., -1:, :])]
        inverse = o.unit_lower_inverse(o.tril(erasers @ turned(k), -1))
        return q, turned(k), v, erasers, inverse, o.tril(q @ turned(k)), *decays

    def step(state: Any, q: Any, k: Any, v: Any, erasers: Any, *matrices: Any) -> Any:
        inverse, scores, *decays = matrices
        written = inverse @ (v - erasers @ state)
        after = state + k @ written
        return after * decays[0] if decays else after, q @ state + scores @ written

    gates = [] if g is None else [g]
    return o.scan_chunks(prepare, step, zero_state(o, k, v), q, k, v, erasers, *gates)


def activated_heads(o: Library, w: Weights, x: Any) -> list[Any]:
    return [o.heads(o.silu(w(name, x))) for name in ("query", "key", "value")]


def retnet(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = (o.heads(w(name, x)) for name in ("query", "key", "value"))
    g = o.log(1 - 2 ** (-5 - o.counting(4, x)))[:, None, None] * o.ones_like(q[..., :1])
    mixed = gated(o, o.rope(q), o.rope(k) / 8, v, g)
    return w("out", o.silu(w("gate", x)) * o.joined(o.layer_norm(mixed)))


def hgrn2(o: Library, w: Weights, x: Any) -> Any:
    least = o.sigmoid(w["bound"] + 2)
    f = o.heads(least + (1 - least) * o.sigmoid(w("forget", x)))
    mixed = gated(o, o.heads(o.silu(w("query", x))), 1 - f, o.heads(w("value", x)), o.log(f))
    return w("out", o.rms_norm(o.joined(mixed)))


def rwkv6(o: Library, w: Weights, x: Any) -> Any:
    change = o.delayed(x) - x
    xr, xk, xv, xw, xg = (x + change * w["mix"][i] for i in range(5))
    g = o.heads(-o.exp(w("up", o.tanh(w("down", xw))) - 4))
    r, k, v = o.heads(w("query", xr)), o.heads(w("key", xk)), o.heads(w("value", xv))
    mixed = gated(o, r, k, v, g, reads_first=True) + o.total(r * k * w["bonus"][:, None]) * v
    return w("out", o.joined(o.layer_norm(mixed)) * o.silu(w("gate", xg)))


def kda(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = activated_heads(o, w, x)
    g, beta = o.heads(-o.softplus(w("up", w("down", x)) - 4)), o.heads(o.sigmoid(w("rate", x)))
    k = o.unit(k)
    return w("out", o.joined(o.rms_norm(delta(o, o.unit(q), k, beta * v, beta * k, g))))


def gsa(o: Library, w: Weights, x: Any) -> Any:
    """Both passes share a chunk's decays."""

    def prepare(q: Any, k: Any, v: Any, g: Any) -> Any:
        from_start = o.exp(g.cumsum(-2))
        writes = (1 - o.exp(g)) / from_start
        return q, k, v, writes, from_start, o.tril(q @ turned(k)) @ writes

    def step(states: Any, q: Any, k: Any, v: Any, *gates: Any) -> Any:
        (keys, values), (writes, from_start, within) = states, gates
        p = o.softmax((q @ turned(keys) + within) * from_start) * from_start
        decay = turned(from_start[..., -1:, :])
        after = decay * (keys + turned(writes) @ k), decay * (values + turned(writes) @ v)
        return after, p @ values + o.tril(p @ turned(writes)) @ v

    q, k, v = activated_heads(o, w, x)
    g = o.heads(o.log_sigmoid(w("forget", x)) / 8)
    mixed = o.scan_chunks(prepare, step, (zero_state(o, g, v),) * 2, q, k, v, g)
    return w("out", o.rms_norm(o.silu(o.joined(mixed))))


def based(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = (o.heads(w(name, x)) for name in ("query", "key", "value"))
    scores = q / 4 @ turned(k)
    weights = o.causal(1 + scores + scores * scores / 2, 0)
    return w("out", o.joined(weights @ v / o.total(weights)))


def deltaproduct(o: Library, w: Weights, x: Any) -> Any:
    """The delta rule on a sequence that is twice as long."""
    k, v, beta = (
        o.heads(activation(w(name, x)).reshape(len(x), 2 * x.shape[1], -1))
        for name, activation in [("key", o.silu), ("value", o.silu), ("rate", o.sigmoid)]
    )
    k, q = o.unit(k), o.unit(o.heads(o.silu(w("query", x))))
    mixed = delta(o, o.stack([q, q], 3).reshape(k.shape), k, 2 * beta * v, 2 * beta * k)
    return w("out", o.joined(o.rms_norm(mixed[:, :, 1::2])))


def comba(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = activated_heads(o, w, x)
    g, beta = o.heads(o.log_sigmoid(w("forget", x) + 3)), o.heads(o.sigmoid(w("rate", x)))
    k = o.unit(k)
    q = o.unit(q) - w["correction"][:, None, None] * k
    erasers = beta * o.sigmoid(w["feedback"])[:, None, None] * o.exp(-g) * k
    return w("out", o.joined(o.rms_norm(delta(o, q, k, beta * v, erasers, g))))
