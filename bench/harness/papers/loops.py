"""The peers' forms of the layers that go step by step, with the projections outside the loop."""

from typing import Any

from .libraries import Library, Weights


def start(o: Library, x: Any, *shape: int) -> Any:
    return o.zeros((len(x), *shape), dtype=x.dtype)


def longhorn(o: Library, w: Weights, x: Any) -> Any:
    def step(state: Any, q: Any, k: Any, eps: Any, written: Any) -> Any:
        k = k[..., None]
        state = (1 - k * k * eps[:, None]) * state + k * written[:, None]
        return state, (q[..., None] * state).sum(1)

    k, beta = w("key", x), o.sigmoid(w("rate", x))
    eps = beta / (1 + beta * o.total(k * k))
    return w("out", o.scan(step, start(o, x, 16, 256), w("query", x), k, eps, eps * w("value", x)))


def lem(o: Library, w: Weights, x: Any) -> Any:
    def step(states: Any, given: Any) -> Any:
        h, z = states
        (x1, x2, x3, x4), (h1, h2, h3) = o.equal_parts(given, 4), o.equal_parts(w("from_h", h), 3)
        z = z + (o.tanh(x3 + h3) - z) * 0.5 * o.sigmoid(x1 + h1)
        h = h + (o.tanh(w("from_z", z) + x4) - h) * 0.5 * o.sigmoid(x2 + h2)
        return (h, z), h

    return w("out", o.scan(step, (start(o, x, 128),) * 2, w("from_x", x)))


def cfc(o: Library, w: Weights, x: Any) -> Any:
    def merged(part: str) -> Any:
        gate = w[f"slope.{part}"] * 0.5 + w[f"offset.{part}"]
        return o.concatenate([w[f"first.{part}"], w[f"second.{part}"], gate], 0)

    def step(h: Any, given: Any) -> Any:
        u = 1.7159 * o.tanh(0.666 * (given + h @ from_h))
        first, second, gate = o.equal_parts(u @ weight + bias, 3)
        h = o.tanh(first) + o.sigmoid(gate) * (o.tanh(second) - o.tanh(first))
        return h, h

    from_x, from_h = (part.T for part in o.parts(w["backbone.weight"], 256, 64))
    weight, bias = merged("weight").T, merged("bias")
    return w("out", o.scan(step, start(o, x, 64), x @ from_x + w["backbone.bias"]))


def linoss(o: Library, w: Weights, x: Any) -> Any:
    def step(states: Any, u: Any) -> Any:
        z, p = states
        z = s * (z + dt * (u - a * p))
        return (z, p + dt * z), p + dt * z

    a, dt = o.softplus(w["stiffness"]), o.sigmoid(w["step"])
    s = 1 / (1 + dt * dt * a)
    positions = o.scan(step, (start(o, x, 256),) * 2, w("drive", x))
    return o.gelu(w("out", positions) + w["skip"] * x)


def mega_output(o: Library, w: Weights, x: Any, average: Any) -> Any:
    return x + o.sigmoid(w("gate", average)) * (o.silu(w("out", average)) - x)


def mega(o: Library, w: Weights, x: Any) -> Any:
    def step(h: Any, x_t: Any) -> Any:
        h = drive * x_t[:, None] + decay * h
        return h, (eta * h).sum(1)

    a = o.sigmoid(w["alpha"])
    drive, decay, eta = (a * w["beta"]).T, (1 - a * o.sigmoid(w["delta"])).T, w["eta"].T
    return mega_output(o, w, x, o.scan(step, start(o, x, 16, 256), x))


def mega_by_spectra(o: Library, w: Weights, x: Any) -> Any:
    a, length = o.sigmoid(w["alpha"]), x.shape[1]
    powers = o.exp(o.log(1 - a * o.sigmoid(w["delta"]))[..., None] * o.counting(length, x))
    taps = ((a * w["beta"] * w["eta"])[..., None] * powers).sum(1)
    spectrum = o.fft.rfft(x.swapaxes(1, 2), 2 * length) * o.fft.rfft(taps, 2 * length)
    return mega_output(o, w, x, o.fft.irfft(spectrum)[..., :length].swapaxes(1, 2))


def rwkv4(o: Library, w: Weights, x: Any) -> Any:
    """The running maximum cancels, so it needs no gradient."""

    def step(states: Any, k: Any, v: Any) -> Any:
        a, b, p = states
        m = o.constant(o.maximum(p, w["bonus"] + k))
        old, new = o.exp(p - m), o.exp(w["bonus"] + k - m)
        output = (old * a + new * v) / (old * b + new)
        m = o.constant(o.maximum(p + decay, k))
        old, new = o.exp(p + decay - m), o.exp(k - m)
        return (old * a + new * v, old * b + new, m), output

    decay, zeros = -o.exp(w["decay"] - 2), start(o, x, 256)
    wkv = o.scan(step, (zeros, zeros, zeros - 1e30), w("key", x), w("value", x))
    return w("out", o.sigmoid(w("query", x)) * wkv)


def gateloop(o: Library, w: Weights, x: Any) -> Any:
    def step(states: Any, cos: Any, sin: Any, written: Any) -> Any:
        real, imaginary = states
        states = cos * real - sin * imaginary + written, cos * imaginary + sin * real
        return states, states[0]

    size, angle = o.sigmoid(w("magnitude", x)), w("phase", x)
    terms = size * o.cos(angle), size * o.sin(angle), w("key", x) * w("value", x)
    return w("out", w("query", x) * o.scan(step, (start(o, x, 256),) * 2, *terms))


def unicornn(o: Library, w: Weights, x: Any) -> Any:
    def layer(name: str, x: Any) -> Any:
        def step(states: Any, given: Any) -> Any:
            h, z = states
            z = z - dt * (o.tanh(w[f"{name}.feedback"] * h + given) + h)
            return (h + dt * z, z), h + dt * z

        dt = 0.05 * o.sigmoid(w[f"{name}.step"])
        return o.scan(step, (start(o, x, 256),) * 2, w(f"{name}.drive", x))

    return layer("layers.1", layer("layers.0", x))
