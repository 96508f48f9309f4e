"""What the tests of every consumer compare."""

import re
from urllib.parse import unquote

from tests.data.exports.runs import edge_set, heldout_pairs

#: Ten items drawn at random from the synthetic shop's 300 hit 3% of the time.
BETTER_THAN_CHANCE = 0.1


def pairs(graph, *relations):
    return sorted((user, item) for (_, user), _, (_, item) in edge_set(graph, *relations))


def of_users_in(split, graph, rows):
    users = {user for user, _ in heldout_pairs(graph, split)}
    return sorted(row for row in rows if row[0] in users)


def decoded(rows):
    return sorted(tuple(map(unquote, row)) for row in rows)


def figure(name, output):
    return float(re.search(rf"{name}:? ([\d.]+)", output)[1])
