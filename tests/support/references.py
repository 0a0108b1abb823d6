"""Slow, plain NumPy versions of the update rules, from their papers. Each yields its prediction, and then learns."""

import cvxpy as cp
import numpy as np
from scipy import optimize, special


def slope(loss, z, y):
    sign = 2 * y - 1
    return {
        "log": lambda: special.expit(z) - y,
        "hinge": lambda: -sign * (sign * z < 1),
        "squared": lambda: 2 * (z - y),
        "absolute": lambda: np.sign(z - y),
    }[loss]()


def onto_simplex(v, total=1.0):
    ordered = np.sort(v)[::-1]
    lines = (ordered.cumsum() - total) / np.arange(1, len(v) + 1)
    return np.maximum(v - lines[ordered > lines][-1], 0)


def onto_ball(v, radius):
    return v * min(1, radius / (np.linalg.norm(v) or 1))


def ogd(xs, ys, loss, radius, shape="ball", rate=None, convexity=None):
    d = xs.shape[1]
    w, squares = np.full(d, radius / d * (shape == "simplex")), 0
    diameter = radius * {"ball": 2, "box": 2 * d**0.5, "simplex": 2**0.5}[shape]
    for t, (x, y) in enumerate(zip(xs, ys, strict=True), 1):
        yield w @ x
        g = slope(loss, w @ x, y) * x
        squares += g @ g
        step = 1 / (convexity * t) if convexity else rate / t**0.5 if rate else diameter / (2 * squares) ** 0.5
        w = w - step * (g + (convexity or 0) * w)
        w = (
            onto_ball(w, radius)
            if shape == "ball"
            else w.clip(-radius, radius)
            if shape == "box"
            else onto_simplex(w, radius)
        )


def adagrad(xs, ys, loss, rate=0.5, radius=np.inf):
    w, squares = np.zeros((2, xs.shape[1]))
    for x, y in zip(xs, ys, strict=True):
        yield w @ x
        g = slope(loss, w @ x, y) * x
        squares = squares + g * g
        w = (w - rate * g / np.sqrt(squares)).clip(-radius, radius)


def ftrl(xs, ys, loss, radius, regulariser="l2"):
    total, squares = np.zeros(xs.shape[1]), 0
    for x, y in zip(xs, ys, strict=True):
        scaled = -total / (squares**0.5 or 1)
        w = (
            onto_ball(radius * scaled, radius)
            if regulariser == "l2"
            else radius * special.softmax(scaled * np.log(len(x)) ** 0.5)
        )
        yield w @ x
        g = slope(loss, w @ x, y) * x
        total, squares = total + g, squares + np.linalg.norm(g, 2 if regulariser == "l2" else np.inf) ** 2


def proximal(xs, ys, loss, regulariser, rate=0.5, l1=1.0, smoothing=1.0):
    z, n = np.zeros((2, xs.shape[1]))
    for x, y in zip(xs, ys, strict=True):
        w = np.where(np.abs(z) <= l1, 0, -(z - np.sign(z) * l1) * rate / (smoothing + np.sqrt(n)))
        yield w @ x
        g = slope(loss, w @ x, y) * x
        z, n = z + g - (np.sqrt(n + g * g) - np.sqrt(n)) / rate * w, n + g * g


def omd(xs, ys, loss, radius):
    d = xs.shape[1]
    w, squares = np.full(d, 1 / d), 0
    for t, (x, y) in enumerate(zip(xs, ys, strict=True), 1):
        yield radius * w @ x
        g = slope(loss, radius * w @ x, y) * x
        squares += np.abs(g).max() ** 2
        w = w * np.exp(-np.sqrt(2 * np.log(2 * d) / squares) * g)
        w = (1 - 1 / (t + 1) ** 2) * w / w.sum() + 1 / (t + 1) ** 2 / d


def coin(xs, ys, loss):
    limit, wealth, coins = 0, 1, []
    for x, y in zip(xs, ys, strict=True):
        w = wealth * sum(coins, 0 * x) / (len(coins) + 1)
        yield w @ x
        g = slope(loss, w @ x, y) * x
        if np.linalg.norm(g) > limit:
            limit, wealth, coins = 2 * np.linalg.norm(g), 1, []
        else:
            wealth, coins = wealth - g @ w / limit, [*coins, -g / limit]


def perceptron(xs, ys, loss):
    w = np.zeros(xs.shape[1])
    for x, y in zip(xs, ys, strict=True):
        yield w @ x
        w = w + (2 * y - 1) * x * ((2 * y - 1) * (w @ x) <= 0)


class AdaHedge:
    def __init__(self, count):
        self.losses, self.gaps = np.zeros(count), 0.0

    def _mix(self, losses):
        least = losses.min()
        if not self.gaps:
            return (losses == least) / (losses == least).sum(), least
        rate = np.log(len(losses)) / self.gaps
        return special.softmax(-rate * losses), -(special.logsumexp(-rate * losses) - np.log(len(losses))) / rate

    def weights(self):
        return self._mix(self.losses)[0]

    def update(self, losses):
        weights, before = self._mix(self.losses)
        self.losses = self.losses + losses
        self.gaps += max(weights @ losses - (self._mix(self.losses)[1] - before), 0) * (np.ptp(losses) > 0)


def ader(xs, ys, loss, radius):
    members, meta, squares = np.zeros((14, xs.shape[1])), AdaHedge(14), 0
    for x, y in zip(xs, ys, strict=True):
        yield (z := meta.weights() @ members @ x)
        g = slope(loss, z, y) * x
        squares += g @ g
        meta.update(members @ g)
        steps = 2 * radius / np.sqrt(2 * squares) * 2.0 ** np.arange(-4, 10)
        members = np.array([onto_ball(w - step * g, radius) for w, step in zip(members, steps, strict=True)])


def ons(xs, ys, loss, radius):
    w, a = np.zeros(xs.shape[1]), np.eye(xs.shape[1])
    for x, y in zip(xs, ys, strict=True):
        yield (z := w @ x)
        g, curvature = slope(loss, z, y), 2.0
        if loss == "log":  # The least over every score that the ball allows.
            others, value = (
                radius * np.linalg.norm(x) * np.linspace(-1, 1, 200),
                lambda s, y=y: np.logaddexp(0, s) - y * s,
            )
            curvature = min(
                (2 * (value(others) - value(z) - g * (others - z)) / (others - z) ** 2).min(),
                special.expit(z) * special.expit(-z),
            )
        a = a + curvature * np.outer(x, x)
        w = w - g * np.linalg.solve(a, x)
        if np.linalg.norm(w) > radius:

            def nearest(m, a=a, w=w):
                return np.linalg.solve(a + m * np.eye(len(w)), a @ w)

            w = nearest(optimize.brentq(lambda m: np.linalg.norm(nearest(m)) - radius, 0, 1e9, xtol=1e-14))


def ridge(xs, ys, loss, counts_present=False):
    for t, x in enumerate(xs):
        seen = xs[: t + counts_present]
        yield x @ np.linalg.solve(np.eye(len(x)) + seen.T @ seen, xs[:t].T @ ys[:t])


def gram(first, second, kernel="squared_exponential"):
    distances = np.linalg.norm(first[:, None] - second[None], axis=2)
    return {
        "squared_exponential": np.exp(-(distances**2) / 2),
        "exponential": np.exp(-distances),
        "polynomial": (1 + first @ second.T) ** 2,
    }[kernel]


def kernel_descent(xs, ys, loss, kernel, rate=None):
    weights, squares, k = np.zeros(len(xs)), 0, gram(xs, xs, kernel)
    for t, y in enumerate(ys):
        yield (z := weights @ k[t])
        g = slope(loss, z, y)
        squares += g * g * k[t, t]
        weights[t] = -rate * g / squares**0.5 if rate else (2 * y - 1) * ((2 * y - 1) * z <= 0)


def softmax_ogd(xs, ys, classes, radius):
    w, squares = np.zeros((classes, xs.shape[1])), 0
    for x, y in zip(xs, ys, strict=True):
        yield (p := special.softmax(w @ x))
        g = np.outer(p - np.eye(classes)[y], x)
        squares += (g * g).sum()
        w = onto_ball(w - 2 * radius / np.sqrt(2 * squares) * g, radius)


def hedge(losses, rate=None):
    for t in range(len(losses)):
        yield special.softmax(-(rate or 2 * np.sqrt(np.log(losses.shape[1]) / (t + 1))) * losses[:t].sum(0))


def adahedge(losses):
    mixer = AdaHedge(losses.shape[1])
    for row in losses:
        yield mixer.weights()
        mixer.update(row)


def leader(losses):
    for t in range(len(losses)):
        yield (best := losses[:t].sum(0) == losses[:t].sum(0).min()) / best.sum()


def mlpoly(losses):
    regrets = np.zeros((1, losses.shape[1]))
    for row in losses:
        w = regrets.sum(0).clip(0) / ((regrets**2).max() + (regrets**2).sum(0)) if regrets.any() else np.ones(len(row))
        yield (w := w / w.sum())
        regrets = np.vstack([regrets, w @ row - row])


def fixed_share(losses, rate, share):
    w = np.full(losses.shape[1], 1 / losses.shape[1])
    for row in losses:
        yield w
        w = w * np.exp(-rate * row)
        w = (1 - share) * w / w.sum() + share / len(w)


def majority(losses, penalty):
    for t in range(len(losses)):
        yield (w := penalty ** losses[:t].sum(0)) / w.sum()


def eg(relatives, rate=0.05):
    w = np.full(relatives.shape[1], 1 / relatives.shape[1])
    for x in relatives:
        yield w
        w = w * np.exp(rate * x / (w @ x))
        w = w / w.sum()


def ons_portfolio(relatives, beta=1.0, delta=0.125):
    count = relatives.shape[1]
    w, a, b = np.full(count, 1 / count), np.eye(count), np.zeros(count)
    for x in relatives:
        yield w
        a, b, p = a + np.outer(x, x) / (w @ x) ** 2, b + (1 + 1 / beta) * x / (w @ x), cp.Variable(count)
        cp.Problem(cp.Minimize(cp.quad_form(p - delta * np.linalg.solve(a, b), a)), [p >= 0, cp.sum(p) == 1]).solve(
            solver=cp.CLARABEL
        )
        w = p.value


def three_funds(relatives):
    count, wealths = relatives.shape[1], np.ones(3)
    trend = AdaHedge(count)
    for x, reversion in zip(relatives, ons_portfolio(relatives), strict=True):
        holdings = np.array([trend.weights(), reversion, np.full(count, 1 / count)])
        yield wealths @ holdings / wealths.sum()
        wealths = wealths * (holdings @ x)
        trend.update(-x / (holdings[0] @ x))


def universal_of_two(relatives):
    shares = (np.arange(2000) + 0.5) / 2000
    portfolios, wealths = np.array([shares, 1 - shares]), np.ones(2000)
    for x in relatives:
        yield portfolios @ wealths / wealths.sum()
        wealths = wealths * (x @ portfolios)
