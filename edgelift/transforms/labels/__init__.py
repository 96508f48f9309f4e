"""Pseudo-labels: the unseen items that each user is most likely to choose. docs/lift.md gives the method.

content = Content.of(item_count, vectors, vector_neighbours, adjacency=adjacency)
fitted = fit(histories, content, seed)
labeller = Labeller.of(histories, content, Habits.of(histories, content), fitted)
labels = labeller.label(range(histories.user_count))
"""
