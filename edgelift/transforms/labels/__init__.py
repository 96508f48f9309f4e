"""Pseudo-labels by candidate generation and a learnt ranker. docs/lift.md gives the method.

content = Content.of(item_count, vectors, vector_neighbours, adjacency=adjacency)
labeller = InMemoryLabeller.fit(events, content)
next_choices, new_items = labeller.label(labeller.snapshot, per_item=30)
"""
