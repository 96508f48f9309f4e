"""Fit ALS on a `scipy` export: python train_implicit.py FOLDER"""

import sys

import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares

train, augmented, valid, test = (
    sp.load_npz(f"{sys.argv[1]}/{name}.npz") for name in ("train", "augmented", "valid", "test")
)
model = AlternatingLeastSquares(factors=32, regularization=10, alpha=20, random_state=0)
model.fit(augmented, show_progress=False)

users, items = test.nonzero()
seen = train + valid  # real pairs only: pseudo-labels stay in the ranking
top, _ = model.recommend(users, seen[users], N=10)
print(f"trained on {augmented.nnz} pairs; hits@10: {(top == items[:, None]).any(1).mean():.3f}")
