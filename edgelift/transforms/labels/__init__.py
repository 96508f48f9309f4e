"""Pseudo-labels: the unseen items that each user is most likely to choose. docs/lift.md gives the method.

content = Content.of(item_count, vectors, vector_neighbours, terms, term_neighbours, adjacency)
fitted = fit(histories, content, seed)
labeller = Labeller(content, Habits.of(histories, content), fitted)
labels = labeller.label(histories, range(histories.user_count))
"""
