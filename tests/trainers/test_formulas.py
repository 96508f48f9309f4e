"""Every model's score against its formula, written again here for one pair at a time in float64."""

import numpy as np
import pytest
import torch
from numpy.linalg import norm
from scipy.special import softmax

from edgelift.trainers.fitting import Fitter
from edgelift.trainers.neural.batches import Batch, NodeIds
from edgelift.trainers.registry import choose
from tests.trainers.planted import COLD_ITEM, EMPTY_USER, ITEMS, USERS, planted

DATA = planted()[0]
PLAIN = DATA.only([])
X = PLAIN.histories.matrix.toarray().astype(float)
PAIRS = [(0, 3), (5, 1), (17, 30), (40, COLD_ITEM), (EMPTY_USER, 2)]
D = 8


def randomised(name, data=DATA):
    """A network with parameters far from their start, and those parameters."""
    choice = choose(f"{name}:dimension={D}")
    model = choice.kind.create(data, choice.settings, 0).eval()
    rng = np.random.default_rng(1)
    model.restore(
        {key: rng.normal(0, 0.35, value.shape).astype(np.float32) for key, value in model.state().items()}
    )
    return model, {key: value.astype(float) for key, value in model.state().items()}


def check(model, formula):
    with model.scoring() as score:
        found = score(np.arange(USERS))
    assert [found[pair] for pair in PAIRS] == pytest.approx(
        [formula(*pair) for pair in PAIRS], rel=1e-3, abs=1e-4
    )


def linear(p, name, x):
    return p[f"{name}.weight"] @ x + p.get(f"{name}.bias", 0)


def relu(x):
    return np.maximum(x, 0)


def exp0(v):
    return np.tanh(norm(v)) * v / norm(v)


def add(x, y):
    return ((1 + 2 * x @ y + y @ y) * x + (1 - x @ x) * y) / (1 + 2 * x @ y + (x @ x) * (y @ y))


def poincare(x, y):
    return -((2 * np.arctanh(norm(add(-x, y)))) ** 2)


def euclid(x, y):
    return -(norm(x - y) ** 2)


def capped(v):
    return v / max(1, norm(v))


def as_complex(v):
    return v[: D // 2] + 1j * v[D // 2 :]


def rotated_and_reflected(h, r):
    options = (
        as_complex(h) * np.exp(1j * r["rotations"]),
        as_complex(h).conj() * np.exp(1j * r["reflections"]),
    )
    options = np.array([np.concatenate([z.real, z.imag]) for z in options])
    return softmax(options @ r["attention"] / np.sqrt(D)) @ options


def transh(h, r, t):
    projection = np.eye(D) - np.outer(r["normals"], r["normals"]) / norm(r["normals"]) ** 2
    return euclid(projection @ capped(h) + r["shifts"], projection @ capped(t))


def neumf(p, u, v):
    first = np.hstack([p["layers.left.weight"], p["layers.right.weight"]]) @ np.concatenate([u[D:], v[D:]])
    hidden = relu(linear(p, "layers.hidden", relu(first + p["layers.left.bias"])))
    return p["layers.product_weights"] @ (u[:D] * v[:D]) + linear(p, "layers.output", hidden)[0]


TRIPLE_FORMULAS = {
    "bpr": lambda h, r, t: h @ t,
    "cml": lambda h, r, t: euclid(capped(h), capped(t)),
    "distmult": lambda h, r, t: (h * r["scales"]) @ t,
    "transe": lambda h, r, t: euclid(h / norm(h) + r["shifts"], t / norm(t)),
    "transh": transh,
    "rotate": lambda h, r, t: np.vdot(as_complex(t), as_complex(h) * np.exp(1j * r["angles"])).real,
    "mur": lambda h, r, t: euclid(r["scales"] * h, t + r["shifts"]),
    "murp": lambda h, r, t: poincare(exp0(r["scales"] * h), add(exp0(t), exp0(r["shifts"]))),
    "rotref": lambda h, r, t: euclid(rotated_and_reflected(h, r) + r["shifts"], t),
    "rotref-hyperbolic": lambda h, r, t: poincare(
        add(exp0(rotated_and_reflected(h, r)), exp0(r["shifts"])), exp0(t)
    ),
    "hyperml": lambda h, r, t: poincare(exp0(h), exp0(t)),
    "neumf": lambda h, r, t: neumf(r, h, t),
}


@pytest.mark.parametrize("name", TRIPLE_FORMULAS)
def test_triple_models_in_ranking_and_for_any_relation(name):
    model, p = randomised(name)

    def formula(head, relation, tail):
        r = p if name == "neumf" else {key: value[relation] for key, value in p.items()}
        h, t = p["nodes.weight"][[head, tail]]
        return TRIPLE_FORMULAS[name](h, r, t) + p["head_bias"][head] + p["tail_bias"][tail]

    check(model, lambda user, item: formula(user, 0, USERS + item))
    head, relation, tail = (torch.tensor([[[number]]]) for number in (90, 7, 129))
    found = model.compare(model.query(NodeIds(head, relation)), model.target(NodeIds(tail, relation)))
    assert found.item() == pytest.approx(formula(90, 7, 129), rel=1e-3)


def test_text_features_are_added_to_items_only():
    model, p = randomised("bpr:features=true")
    text = (DATA.vectors - DATA.vectors.mean(axis=0)) @ p["text_projection.weight"].T
    nodes, heads, tails = p["nodes.weight"], p["head_bias"], p["tail_bias"]
    check(model, lambda u, i: nodes[u] @ (nodes[USERS + i] + text[i]) + heads[u] + tails[USERS + i])


def test_biasedmf():
    model, p = randomised("biasedmf")
    check(
        model,
        lambda u, i: p["users.weight"][u] @ p["items.weight"][i] + p["user_bias"][u] + p["item_bias"][i],
    )


def test_fism_and_that_it_hides_the_target():
    model, p = randomised("fism")

    def user(row):
        return row @ p["sources.weight"] / max(row.sum(), 1) ** 0.5

    check(model, lambda u, i: user(X[u]) @ p["items.weight"][i] + p["item_bias"][i])
    target, zero = PLAIN.histories.items[2], torch.tensor([[[0]]])
    (found,) = model.query(NodeIds(zero, zero, zero + int(target)))
    assert found.ravel().tolist() == pytest.approx(user(X[0] * (np.arange(ITEMS) != target)), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "skipped"), [("lightgcn", ()), ("sgl", ()), ("nescl", ("item_knn", "user_knn"))]
)
def test_graph_convolutions(name, skipped):
    model, p = randomised(f"{name}:layers=3")
    links = np.zeros((DATA.nodes, DATA.nodes))
    links[:USERS, USERS : USERS + ITEMS] = X
    side_count = sum(len(edges.heads) for edges in DATA.side_edges if edges.relation not in skipped)
    side_weight = min(1, 0.3 * X.sum() / side_count)
    for relation, heads, tails, weights in DATA.edges:
        if relation not in skipped:
            links[heads, tails] += weights if relation == "pseudo_label" else side_weight
    links += links.T
    roots = np.sqrt(np.maximum(links.sum(axis=1), 1e-9))
    layers = [np.linalg.matrix_power(links / np.outer(roots, roots), k) @ p["nodes.weight"] for k in range(4)]
    final = np.mean(layers[name != "lightgcn" :], axis=0)
    check(model, lambda u, i: final[u] @ final[USERS + i])


def test_kgpl():
    model, p = randomised("kgpl", DATA.only(["semantic", "category", "user_knn"]))
    p = {key.removeprefix("networks.0."): value for key, value in p.items()}

    def formula(u, i):
        user, entities = p["users.weight"][u], p["entities.weight"]
        neighbours, relations = [(i + 4) % ITEMS, (i - 4) % ITEMS, ITEMS + i % 4], [0, 0, 2]
        pooled = softmax(p["relations"][relations] @ user / D) @ entities[neighbours] / 32
        return user @ np.tanh(linear(p, "layer", entities[i] + pooled))

    check(model, formula)


@pytest.mark.parametrize("base", ["biasedmf", "neumf"])
def test_prehash(base):
    model, p = randomised(f"prehash:base={base}:parents=2:siblings=3:top=4:history=3", PLAIN)
    m = {key.removeprefix("user_module."): value for key, value in p.items()}

    def formula(u, i):
        v = p["items.weight"][i]
        history = p["items.weight"][PLAIN.histories.items[5 * u : 5 * u + 5][-3:]]
        summary = np.sqrt(len(history)) * softmax(history @ v) @ history if len(history) else 0 * v
        code = relu(linear(m, "router", summary))
        siblings = softmax(linear(m, "to_buckets", code).reshape(2, 3), axis=1)
        weights = (softmax(linear(m, "to_parents", code))[:, None] * siblings).ravel()
        top = np.argsort(-weights)[:4]
        # All users are equally active, so the first six are the anchors.
        hashed = m["buckets"][u] if u < 6 else weights[top] @ m["buckets"][top] / weights[top].sum()
        both = np.array([summary, hashed])
        user = softmax([linear(m, "fusion.2", relu(linear(m, "fusion.0", x)))[0] for x in both]) @ both
        return (neumf(p, user, v) if base == "neumf" else user @ v) + p["item_bias"][i]

    check(model, formula)


def test_prehash_trains_on_the_items_before_the_target():
    model, p = randomised("prehash", PLAIN)
    own, zero = PLAIN.histories.items[:5], torch.tensor([[[0]]])
    history, present, _ = model.query(NodeIds(zero, zero, zero + int(own[2])))
    assert history[present].detach().numpy() == pytest.approx(p["items.weight"][own[[1, 0]]])


def delf(p, name, matrix, u, i):
    def side(prefix, node, others):
        vectors = p[f"{prefix}.pooling.weight"]
        logits = [
            linear(p, f"{prefix}.attention.2", relu(linear(p, f"{prefix}.attention.0", y)))[0]
            for y in vectors
        ]
        weights = np.exp(np.clip(logits, -5, 5)) * others
        pooled = weights @ vectors / (weights.sum() or 1) ** (0.5 if name == "delf-mlp" else 1)
        direct = linear(p, f"{prefix}.from_direct", p[f"{prefix}.direct.weight"][node])
        return *np.split(direct, 2), *np.split(linear(p, f"{prefix}.from_pooled", pooled), 2)

    (p1, p3, m2, m4), (q1, q2, n3, n4) = side("users", u, matrix[u]), side("items", i, matrix[:, i])
    h = [relu(linear(p, f"towers.{k}", relu(x))) for k, x in enumerate([p1 + q1, m2 + q2, p3 + n3, m4 + n4])]
    a, b = min(1, np.sqrt(matrix[u].sum()) / 10), min(1, np.sqrt(matrix[:, i].sum()) / 10)
    empirical = a * b * h[0] + (1 - a) * b * h[1] + a * (1 - b) * h[2] + (1 - a) * (1 - b) * h[3]
    fused = np.concatenate(h) if name == "delf-mlp" else empirical
    return linear(p, "output.2", relu(linear(p, "output.0", fused)))[0]


@pytest.mark.parametrize("name", ["delf-mlp", "delf-ef"])
def test_delf_and_that_training_hides_the_pair(name):
    model, p = randomised(name, PLAIN)
    check(model, lambda u, i: delf(p, name, X, u, i))
    # With as many positives as nodes the first layer goes before the pooling, and with one, after it.
    own, other = int(PLAIN.histories.items[0]), int(np.argmin(X[0]))
    without = X.copy()
    without[0, own] = 0
    for count in 1, USERS + ITEMS:
        users = torch.zeros((count, 1, 1), dtype=torch.int64)
        found = model.training_scores(Batch(users, users, users + own, users + torch.tensor([other, other])))
        assert (model.users.projected, model.items.projected) == (count > 1, count > 1)
        expected = [delf(p, name, without, 0, item) for item in (own, other, other)]
        assert found[-1, 0].tolist() == pytest.approx(expected, rel=1e-3, abs=1e-3)


def solved(name):
    return Fitter().fit_as_set(choose(f"{name}:side_share=1:step_half_life=0"), DATA, seed=0)


ROWS = DATA.rows(side_share=1).toarray().astype(float)


@pytest.mark.parametrize("normalise", [True, False])
def test_itemknn(normalise):
    cosines = ROWS.T @ ROWS / np.outer(norm(ROWS, axis=0), norm(ROWS, axis=0)) - np.eye(ITEMS)
    means = ROWS[:EMPTY_USER].mean(axis=0)

    def formula(u, i):
        top = np.argsort(-cosines[i])[:4]
        if not normalise:
            return cosines[i, top] @ ROWS[u, top]
        return means[i] + cosines[i, top] / cosines[i, top].sum() @ (ROWS[u, top] - means[top])

    check(solved(f"itemknn:neighbours=4:normalise={normalise}"), formula)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    def formula(u, i):
        others = np.delete(ROWS, i, axis=1)
        return others[u] @ np.linalg.solve(others.T @ others + 7 * np.eye(ITEMS - 1), others.T @ ROWS[:, i])

    check(solved("ease:regularisation=7"), formula)


def test_als_users_solve_their_weighted_least_squares():
    model = solved("als:dimension=4:alpha=9:regularisation=2:iterations=300")
    items = model.state()["items"].astype(float)

    def formula(u, i):
        scale = (len(DATA.histories.items) / np.square(ROWS[:USERS]).sum()) ** 0.5
        confidence = np.where(ROWS[u] > 0, 9 * scale * ROWS[u], 1)
        gram = items.T * confidence @ items + 2 * np.eye(4)
        return np.linalg.solve(gram, items.T @ (confidence * (ROWS[u] > 0))) @ items[i]

    with model.scoring() as score:
        found = score(np.arange(USERS))
    assert [found[pair] for pair in PAIRS] == pytest.approx([formula(*pair) for pair in PAIRS], abs=0.01)
