"""The peers' forms of the layers that attend, with the fused kernel wherever it fits."""

from typing import Any

from .libraries import Library, Weights
from .matrix_states import turned


def projected(o: Library, w: Weights, x: Any) -> list[Any]:
    return [o.heads(w(name, x)) for name in ("query", "key", "value")]


def differential(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    (q1, q2), (k1, k2), lambdas = o.equal_parts(q, 2), o.equal_parts(k, 2), w["lambdas"]
    share = o.exp((lambdas[0] * lambdas[1]).mean()) - o.exp((lambdas[2] * lambdas[3]).mean()) + 0.8
    mixed = o.attention(q1, k1, v) - share * o.attention(q2, k2, v)
    return w("out", o.joined(0.2 * o.rms_norm(mixed)))


def forgetting(o: Library, w: Weights, x: Any) -> Any:
    """The bias is one more channel of the queries and keys, so the fused kernel needs no mask."""
    q, k, v = projected(o, w, x)
    sums = o.heads(o.log_sigmoid(w("forget", x) + 4).cumsum(1))
    q = o.concatenate([q / 8, o.ones_like(sums)], -1) * 65**0.5
    return w("out", o.joined(o.attention(q, o.concatenate([k, -sums], -1), v)))


def sigmoid_attention(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    scores, slopes = q / 8 @ turned(k), 2 ** (-2 * o.counting(4, x) - 2)
    weights = o.sigmoid(scores - slopes[:, None, None] * o.distances(scores) - 6)
    return w("out", o.joined(o.causal(weights, 0) @ v))


def stick_breaking(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    z = q / 8 @ turned(k) - 3
    spent = o.sums_from_end(o.causal(o.softplus(z), 0, gap=1))
    return w("out", o.joined(o.causal(o.exp(z - spent), 0, gap=1) @ v))


def latent_attention(o: Library, w: Weights, x: Any) -> Any:
    cq, ckv, kr = o.parts(w("down", x), 64, 64, 16)
    qc, qr = o.parts(o.heads(w("query", o.rms_norm(cq))), 64, 16)
    kc, v = o.equal_parts(o.heads(w("key_value", o.rms_norm(ckv))), 2)
    kr = o.broadcast_to(o.rope(kr[:, None]), qr.shape)
    q, k = o.concatenate([qc, o.rope(qr)], -1), o.concatenate([kc, kr], -1)
    return w("out", o.joined(o.attention(q, k, v)))


def cope(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    scores, table = o.causal(q / 8 @ turned(k)), q / 8 @ w["embeddings"]
    p = o.clip(o.sums_from_end(o.sigmoid(scores)), None, 31)
    low, high = o.look_up(table, o.floor(p)), o.look_up(table, o.ceil(p))
    return w("out", o.joined(o.softmax(scores + low + (high - low) * (p - o.floor(p))) @ v))


def selective_attention(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    masking = o.causal(o.relu(q[:, :1] / 8 @ turned(k[:, :1])), 0, gap=1)
    masking = o.where(o.counting(x.shape[1], x) > 0, masking, 0)
    return w("out", o.joined(o.attention(q, k, v, masking - masking.cumsum(-2))))


def softpick(o: Library, w: Weights, x: Any) -> Any:
    q, k, v = projected(o, w, x)
    scores = o.causal(o.rope(q) / 8 @ turned(o.rope(k)), 0)
    top = o.amax(scores, -1)[..., None]
    e = o.exp(scores - top) - o.exp(-top)
    return w("out", o.joined(o.relu(e) @ v / (o.total(abs(e)) + 1e-6)))


def tensor_product(o: Library, w: Weights, x: Any) -> Any:
    def factored(name: str, rank: int) -> Any:
        shape = (*x.shape[:2], rank, -1)
        a, b = (w(f"{name}.of_{part}", x).reshape(shape) for part in ("heads", "channels"))
        return (turned(a / rank) @ b).swapaxes(1, 2)

    q, k, v = factored("query", 6), factored("key", 2), factored("value", 2)
    return w("out", o.joined(o.attention(o.rope(q), o.rope(k), v)))


def capped_window(o: Library, w: Weights, x: Any) -> Any:
    """Each block of queries meets its own keys and those of the block before."""
    window, batch = 128, len(x)
    q = o.rope(o.heads(w("query", x))).reshape(batch, 2, 2, -1, window, 64)
    k, v = o.rope(o.heads(w("key", x), 2)), o.heads(w("value", x), 2)
    k, v = (each.reshape(2 * batch, -1, window, 64) for each in (k, v))
    k, v = (o.concatenate([o.delayed(each), each], 2) for each in (k, v))
    k, v = (each.reshape(batch, 2, 1, -1, 2 * window, 64) for each in (k, v))
    queries = o.counting(x.shape[1], x).reshape(-1, window, 1)
    keys = queries[:, :1] - window + o.counting(2 * window, x)
    seen = (keys >= 0) & (keys <= queries) & (keys > queries - window)
    weights = o.softmax(o.where(seen, 50 * o.tanh(q / 400 @ turned(k)), -float("inf")))
    mixed = (weights @ v).reshape(batch, 4, -1, 64)
    return w("out", o.joined(mixed) * o.sigmoid(w("gate", x)))
