"""Print, as JSON, the indices that a valid `HeteroData` holds after loading each export."""

import json
import sys

import torch
from torch_geometric.data import HeteroData

found = []
for folder in sys.argv[1:]:
    data = HeteroData.from_dict(torch.load(f"{folder}/graph.pt", weights_only=True))
    data.validate()
    edges = [
        (*edge_type, *ends) for edge_type in data.edge_types for ends in data[edge_type].edge_index.T.tolist()
    ]
    found.append({"nodes": data.num_nodes_dict, "edges": edges})
print(json.dumps(found))
