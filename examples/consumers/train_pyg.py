"""Train a heterogeneous graph layer on a `pyg` export: python train_pyg.py FOLDER"""

import sys
from pathlib import Path

import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphConv, HeteroConv
from torch_geometric.transforms import ToUndirected

torch.manual_seed(0)
folder = Path(sys.argv[1])
data = HeteroData.from_dict(torch.load(folder / "graph.pt", weights_only=True))
real = data["user", "interaction", "item"].edge_index
both_ways = ToUndirected(reduce="max")(data)

x = torch.nn.ParameterDict({kind: 0.1 * torch.randn(data[kind].num_nodes, 32) for kind in data.node_types})
layer = HeteroConv({edge_type: GraphConv(32, 32, aggr="mean") for edge_type in both_ways.edge_types})
optimizer = torch.optim.Adam([*x.values(), *layer.parameters()], lr=0.01)
for _ in range(30):
    out = layer(dict(x), both_ways.edge_index_dict, edge_weight_dict=both_ways.edge_weight_dict)
    scores = out["user"] @ out["item"].T
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(scores[real[0]], real[1]).backward()
    optimizer.step()

scores = scores.detach()
for users, items in (real, torch.load(folder / "valid.pt", weights_only=True)):
    scores[users, items] = -torch.inf  # real pairs only: pseudo-labels stay in the ranking
users, items = torch.load(folder / "test.pt", weights_only=True)
hits = (scores.topk(10).indices[users] == items[:, None]).any(1)
print(f"trained on {data.num_edges} edges; hits@10: {hits.float().mean():.3f}")
