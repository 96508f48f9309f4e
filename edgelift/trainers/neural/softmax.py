"""The softmax of a contrastive loss, at a cost that grows with the batch and not with its square."""

import math
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from edgelift.kernels.pairs import add_rows, pair_dots
from edgelift.trainers.neural.batches import as_arrays
from edgelift.trainers.neural.layers import take
from edgelift.trainers.neural.recycling import recycled

TERMS_PER_TILE = 2**19
#: A softmax of so many terms is computed in bfloat16 on a CPU that has it, which is four times as quick.
MIN_ROUNDED_TERMS = 2**20


def softmax_shares(
    first: Tensor, positives: Tensor, second: Tensor, anchors: Tensor, temperature: float, most: int
) -> Tensor:
    """P(p, i) = exp(h′_p · h″_i / τ) / Σ_j exp(h′_p · h″_j / τ), or 0 if either's row is all zeros.

    h′ and h″ are the unit rows of `first` and `second`. Each anchor i (n) has a row of positives p (n × m),
    and j runs over `anchors`, repeats included. Each distinct pair of nodes is compared once, then counted.

    If there are more than `most` distinct anchors, they are dealt at random into groups of at most so many.
    Each positive joins one group, and its j runs over that group and i.
    """
    left, right = _Rows.of(first.detach(), positives), _Rows.of(second.detach(), anchors)
    present = (left.places >= 0) & (right.places >= 0)[:, None]
    pairs = left.places[present], right.places[:, None].expand_as(present)[present]
    groups = max(1, -(-len(right.nodes) // most))
    shares = _Shares.apply(first, second, left, right, *pairs, temperature, groups)
    return shares.new_zeros(present.shape).masked_scatter(present, shares)


class _Rows(NamedTuple):
    """The distinct rows that some ids take from a table, shuffled, and without those of all zeros."""

    nodes: Tensor
    units: Tensor
    lengths: Tensor
    counts: Tensor
    places: Tensor  # each id's place among them, or -1

    @classmethod
    def of(cls, table: Tensor, ids: Tensor) -> Self:
        counts = torch.bincount(ids.ravel(), minlength=len(table))
        nodes = counts.nonzero().ravel()
        lengths = _pair_dots(table, nodes, table, nodes).sqrt()
        kept = lengths.nonzero().ravel()
        kept = take(kept, torch.randperm(len(kept), device=kept.device))
        nodes, lengths, places = take(nodes, kept), take(lengths, kept), torch.full_like(counts, -1)
        places[nodes] = torch.arange(len(nodes), device=nodes.device)
        units = take(table, nodes).mul_(1 / lengths[:, None])
        return cls(nodes, units, lengths, take(counts, nodes).to(table.dtype), take(places, ids))

    def to_table(self, gradient: Tensor, size: int) -> Tensor:
        """The table's gradient, from that of `units`, which is overwritten."""
        places = torch.arange(len(self.nodes), device=gradient.device)
        _add_rows(gradient, places, self.units, places, -_pair_dots(gradient, places, self.units, places))
        return _add_rows(recycled(gradient, size).zero_(), self.nodes, gradient, places, 1 / self.lengths)


class _Shares(torch.autograd.Function):
    """Row r is in group r modulo `groups`. Terms are not kept: the gradient computes them again."""

    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor, *arguments: Any) -> Tensor:
        left, right, rows, columns, temperature, groups = arguments
        rounds = len(left.nodes) * len(right.nodes) >= MIN_ROUNDED_TERMS and first.is_cpu and _has_bfloat16()
        kind, sums = torch.bfloat16 if rounds else first.dtype, first.new_empty(len(left.nodes))
        parts = [
            _Group.of(
                left.units[k::groups], right.units[k::groups], right.counts[k::groups], temperature, kind
            )
            for k in range(groups)
        ]
        for k, part in enumerate(parts):
            sums[k::groups] = part.sums()
        terms = (_pair_dots(left.units, rows, right.units, columns) / temperature).exp()
        outside = rows % groups != columns % groups
        totals = take(sums, rows) + terms * outside
        context.saved = arguments, parts, terms / totals, totals, outside, len(first)
        return terms / totals

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (left, right, rows, columns, temperature, groups), parts, shares, totals, outside, size = (
            context.saved
        )
        to_logs = gradients[0] * shares / temperature
        to_sums = torch.zeros_like(left.lengths).index_add_(0, rows, -to_logs / totals)
        to_left, to_right = torch.empty_like(left.units), torch.empty_like(right.units)
        for k, part in enumerate(parts):
            part.backward(to_sums[k::groups, None], to_left[k::groups], to_right[k::groups])
        to_dots = to_logs * (1 - shares * outside)
        _add_rows(to_left, rows, right.units, columns, to_dots)
        _add_rows(to_right, columns, left.units, rows, to_dots)
        return left.to_table(to_left, size), right.to_table(to_right, size), *[None] * 6


class _Group(NamedTuple):
    """Σ_j counts_j exp(rows_i · columns_j / τ) for each i."""

    rows: Tensor
    columns: Tensor
    counts: Tensor
    scaled: Tensor  # d × j: the columns as exp2, which is quicker than exp, needs them

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, counts: Tensor, temperature: float, kind: torch.dtype) -> Self:
        scaled = columns / (temperature * math.log(2))
        return cls(rows.to(kind).contiguous(), columns, counts, scaled.to(kind).T)

    def _tiles(self, rows: Tensor) -> tuple[Tensor, ...]:
        return rows.split(max(1, TERMS_PER_TILE // max(len(self.columns), 1)))

    def sums(self) -> Tensor:
        counts = self.counts.to(self.rows.dtype)
        return torch.cat([(tile @ self.scaled).exp2_() @ counts for tile in self._tiles(self.rows)])

    def backward(self, gradient: Tensor, to_rows: Tensor, to_columns: Tensor) -> None:
        """Fill in the gradients, but for a factor of 1/τ."""
        kind, counts = self.rows.dtype, self.counts[:, None]
        counted, total = (self.columns * counts).to(kind), to_columns.new_zeros(self.scaled.shape)
        for tile, slopes, out in zip(*map(self._tiles, (self.rows, gradient.to(kind), to_rows)), strict=True):
            terms = (tile @ self.scaled).exp2_()
            out.copy_((terms @ counted).mul_(slopes))
            total += (tile * slopes).T @ terms
        torch.mul(total.T, counts, out=to_columns)


def _has_bfloat16() -> bool:
    """The test is private to torch, so it may be missing."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _pair_dots(left: Tensor, rows: Tensor, right: Tensor, columns: Tensor) -> Tensor:
    if not left.is_cpu:
        return (take(left, rows) * take(right, columns)).sum(-1)
    return torch.from_numpy(pair_dots(*as_arrays(left, rows, right, columns)))


def _add_rows(out: Tensor, rows: Tensor, table: Tensor, columns: Tensor, scales: Tensor) -> Tensor:
    if not out.is_cpu:
        return out.index_add_(0, rows, take(table, columns) * scales[:, None])
    add_rows(out.numpy(), *as_arrays(rows, table, columns, scales))
    return out
