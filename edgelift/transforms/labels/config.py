"""The labeller's tuned constants. They were chosen on validation rows, and are the same for all data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LabellerConfig:
    """Ages and half-lives are in windows: see `snapshots.Clock`."""

    # Internal validation
    #: A window is this share of a dated log's rows.
    window_share: float = 0.04
    #: Each fold builds its own tables, so there are as many as `fold_rows` pays for, up to `max_folds`.
    #: A log of more than half as many rows has one fold, whose queries come from a sample of that size.
    max_folds: int = 8
    fold_rows: int = 4_000_000
    #: Users asked about, in all folds together. With fewer than `min_queries` nothing is learnt.
    min_queries: int = 100
    max_queries: int = 14_000
    #: Without dates, a user gives a further query for as long as they have more steps left than this.
    min_steps_left: int = 12
    #: Without order, the share of a user's rows that are set aside.
    random_share: float = 0.15
    #: Without dates, the most items that are hidden to stand for new ones: a share, and a number of rows.
    hidden_share: float = 0.12
    hidden_rows: int = 24_000
    #: The share of queries on which rankers are judged, having learnt from the others, and their most.
    judged_share: float = 0.4
    max_judged: int = 3000
    min_items: int = 30
    #: The standard errors by which a source, or the new items' ranker, must beat its control.
    min_evidence: float = 2.5

    # Item-to-item tables
    #: Entries in one table. A large catalogue gets fewer an item, but at least `min_width`.
    table_entries: int = 20_000_000
    min_width: int = 16
    cooccurrence_width: int = 300
    text_width: int = 50
    graph_width: int = 30
    #: The heaviest terms and knowledge-graph nodes that describe an item, and the items that a node leads to.
    item_terms: int = 32
    item_nodes: int = 48
    node_members: int = 100
    #: Rows up to this far apart in a history co-occur, by a weight that falls by `sequence_decay` each step.
    sequence_window: int = 16
    sequence_decay: float = 0.8
    #: Co-occurrence in whole histories counts this many of each user's items.
    cooccurrence_items: int = 200
    #: An item's neighbours are counted from at most about this many of its users.
    cooccurrence_users: int = 250_000
    popularity_half_lives: tuple[float, ...] = (1 / 16, 1 / 4, 1, 4)
    returning_half_lives: tuple[float, ...] = (1 / 8, 1)

    # Candidates
    #: The latest items of a history that candidates and features come from.
    profile_items: int = 200
    #: Before the user's last row: the half-lives of the three profiles (the first in steps), a further one
    #: in steps for the second, and the weight that the oldest rows keep.
    profile_half_lives: tuple[float, float, float] = (0.5, 1, 8)
    profile_half_life_steps: float = 20
    profile_floor: float = 0.2
    candidates: int = 160
    #: In the blend, the weights of neighbours by co-occurrence, text and the knowledge graph: those of a
    #: user's items, and those of their seeds.
    first_hop: tuple[float, ...] = (1.0, 0.25, 0.15)
    second_hop: tuple[float, ...] = (0.3, 0.1)
    #: The weights of the lists that are fused with the blend's: recent co-occurrence, the user's own items,
    #: and the popular items where rows have dates and where they do not.
    recent_list: float = 1.0
    own_list: float = 2.0
    trending_list: float = 1.0
    popular_list: float = 0.15
    #: New items are scored for each user too: this many in validation and for a few thousand users, and down
    #: to the minimum where users are so many that every item finds enough of them anyway.
    new_candidates: int = 80
    min_new_candidates: int = 24
    new_candidate_pairs: int = 500_000
    #: A user's best neighbours, whose own neighbours are candidates too.
    seeds: int = 12

    # The ranker
    hidden_units: int = 32
    #: Candidates in one training example, and the most of them that are targets.
    list_length: int = 32
    list_targets: int = 8
    batch: int = 32
    epochs: int = 12
    min_steps: int = 60
    max_steps: int = 900
    trial_steps: int = 160
    learning_rate: float = 0.02
    #: Weight decay is this over the number of examples, so few examples get a nearly linear model.
    weight_decay: float = 500.0
    #: With dates it has a floor: all users of a fold see the same few trends, however many they are.
    dated_weight_decay: float = 0.25
    max_weight_decay: float = 2.0

    # Labels
    #: The numbers of labels a user, and the factors on their weights, that the stand-in trainer chooses from.
    label_counts: tuple[int, ...] = (10, 5, 20)
    label_scales: tuple[float, ...] = (0.25,)
    #: A label's weight is tanh(steepness × its probability over the mean of the user's likeliest few).
    steepness: float = 2.5
    weight_anchor: int = 5
    #: Without dates, that probability is first divided by the item's popularity to this power.
    popularity_discount: float = 0.25
    min_weight: float = 1e-4
    #: The factor on weights when nothing was shown to help, and when there was too little to judge on.
    min_trust: float = 0.01
    unjudged_trust: float = 0.2
    stand_in_pairs: int = 60_000

    # New items
    #: An item with at most this many users counts as new.
    new_item_users: int = 2
    labels_per_item: int = 30
    #: Such a label's weight starts at this × its probability, and levels off at 1.
    new_steepness: float = 100.0
    #: An item's likeliest users are favoured by their recent activity to this power.
    activity_power: float = 0.6
    activity_half_life: float = 4
    #: The least share of choices that new items are taken to get.
    min_new_share: float = 0.02
    #: By default there are at most as many new-item labels as pairs × this × that share, and as pairs.
    new_label_budget: float = 4.0
    #: An item listed more windows ago than this is no arrival.
    max_listing_age: float = 6.0
    #: Without dates, never-sold items pass for arrivals while there are at most this many for each sold one.
    plausible_arrivals: float = 0.5


CONFIG = LabellerConfig()
