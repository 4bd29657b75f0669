"""The peers' forms of the layers that have neither a state nor attention."""

from typing import Any

from .libraries import Library, Weights


def convnext2(o: Library, w: Weights, x: Any) -> Any:
    filtered = o.filtered(x, w["filter.weight"], w["filter.bias"], before=3)
    h = o.gelu(w("up", o.layer_norm(filtered)))
    norms = o.sqrt(o.total(h * h, 1))
    scale = w["gamma"] * norms / (o.total(norms) / norms.shape[-1] + 1e-6) + 1
    return x + w("down", h * scale + w["beta"])


def fastkan(o: Library, w: Weights, x: Any) -> Any:
    grid = o.counting(8, x) * 4 / 7 - 2
    for name in "layers.0", "layers.1":
        basis = o.exp(-(((o.layer_norm(x)[..., None] - grid) * 1.75) ** 2))
        x = w(f"{name}.base", o.silu(x)) + w(f"{name}.spline", basis.reshape(*x.shape[:2], -1))
    return x


def canon(o: Library, w: Weights, x: Any) -> Any:
    def mixed(name: str, h: Any) -> Any:
        return h + o.filtered(h, w[f"{name}.weight"], w[f"{name}.bias"], before=3)

    h = w("up", mixed("outer_mix", w["gain"] * o.tanh(w["slope"] * x) + w["shift"]))
    a, b = o.equal_parts(mixed("inner_mix", h), 2)
    return x + w("down", o.silu(a) * b)


def hyper_connections(o: Library, w: Weights, x: Any) -> Any:
    """Sinkhorn's iterations run with the positions along the vectors' lanes."""
    pre, post, mixing = o.parts(w("maps", o.rms_norm(x)), 4, 4, 16)
    matrices = o.exp(mixing.reshape(-1, 16).T).reshape(4, 4, -1)
    for _ in range(20):
        matrices = matrices / o.total(matrices, 0)
        matrices = matrices / o.total(matrices, 1)
    matrices = matrices.reshape(16, -1).T.reshape(*x.shape[:2], 4, 4)
    h = x.reshape(*x.shape[:2], 4, -1)
    branch = w("mlp.2", o.gelu(w("mlp.0", (o.sigmoid(pre)[..., None] * h).sum(-2))))
    return (matrices @ h + 2 * o.sigmoid(post)[..., None] * branch[..., None, :]).reshape(x.shape)
