"""First inputs for fuzz_statements, which between them use the whole language."""

A, B, S, NOBODY = range(4)
ALL, ONCE, EVENT, SOURCE_EVENT, TARGET_EVENT = range(0, 20, 4)
FUNCTIONS = (
    "abs sign floor ceil sqrt exp expm1 exprel log log1p log10 sin cos tan "
    "arcsin arccos arctan sinh cosh tanh int round float gamma poisson"
)


def text(where, options, words):
    return bytes([where, options]) + words.encode() + b"\0"


def descriptions():
    fire = text(
        A + ALL,
        0,
        "v = v * exp(-dt / tau) + input_drive + uniform(0, 2) if awake\n"
        "spike = v > 1; burst = spike and n != 3",
    )
    yield fire + text(A + EVENT, 0, "v = 0; n += 1  # reset")
    yield (
        fire
        + text(S + SOURCE_EVENT, 1, "v_post += w * x_pre if awake_post")
        + text(ord("f"), 9, "(i + j) % 3")
    )
    yield fire + text(
        S + SOURCE_EVENT, 3, "_d = t - trace; trace = clip(trace + _d, -inf, pi); n_pre -= edge // 2"
    )
    yield text(B + ALL, 0, "spike = not (step >= 1 or False)") + text(
        S + TARGET_EVENT, 0, "trace *= min(v_pre, 1.e-3) ** 2"
    )
    yield text(
        NOBODY + ONCE,
        4,
        "total /= table[step] + s.w[-1]; b.v[binomial(9, .5)] = where(true, a.tau, normal())",
    )
    yield text(ord("p"), 5 + 16 + 64, "max(x_pre - x_post, exponential()) <= pow(2, j)") + text(
        ord("f"), 1, "normal(1, 2, 0, 9)"
    )
    yield text(A + ALL, 0, "\n".join(f"v = {name}(i)" for name in FUNCTIONS.split()))
    for rule in range(9):
        yield text(ord("p"), rule, "1 / 8") + fire + text(S + ALL, 0, "v_post += w * (v_pre - v_post)")
