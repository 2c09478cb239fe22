"""Replays a deep network as a CUDA graph, as launching its kernels takes longer than running them.

torch's ``make_graphed_callables`` will not do: a step may run a network twice before a backward
pass, and adds up the gradients of several.
"""

import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

CALLS_BEFORE, MOST_GRAPHS = 4, 6
"""An input shape is recorded once it has recurred. Each graph keeps its memory, so they are few."""

_allowed = ContextVar('replay', default=False)
_recorders: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()


@contextmanager
def replaying(allowed: bool = True) -> Iterator[None]:
    """Allow replays. Their weights' gradients go straight to ``grad``, past any autograd hook."""
    token = _allowed.set(allowed)
    try:
        yield
    finally:
        _allowed.reset(token)


def replayed(module: nn.Module, images: Tensor) -> Sequence[Tensor] | None:
    """The outputs of ``module(images)`` from a graph, or ``None`` if it must run as usual.

    The module must have no buffers that it changes, and must never wait for the device.
    """
    if not (_allowed.get() and images.is_cuda) or images.requires_grad or torch.__version__ < '2.6':
        return None
    if module not in _recorders:
        _recorders[module] = _Recorder(module)
    graph = _recorders[module].find(module, images)
    if graph is None:
        return None
    return _Replay.apply(graph, images, graph.weights[0]) if graph.weights else graph.run(images)


class _Recorder:
    """One module's graphs, by all that a recording depends on."""

    def __init__(self, module: nn.Module) -> None:
        self.parts, self.weights = list(module.modules())[1:], list(module.parameters())
        self.calls: Counter = Counter()
        self.graphs: dict[tuple, list[_Graph]] = defaultdict(list)

    def find(self, module: nn.Module, images: Tensor) -> '_Graph | None':
        hooked = any(p._forward_hooks or p._forward_pre_hooks for p in (module, *self.parts))
        if hooked:
            return None
        key = (
            *(images.shape, images.dtype, torch.is_grad_enabled()),
            torch.is_autocast_enabled() and torch.get_autocast_dtype('cuda'),
            hash(tuple(part.training for part in self.parts)),
            hash(tuple((weight.data_ptr(), weight.requires_grad) for weight in self.weights)),
        )
        self.calls[key] += 1
        for graph in self.graphs.get(key, ()):
            if graph.holder() is None:
                return graph
        if self.calls[key] <= CALLS_BEFORE or sum(map(len, self.graphs.values())) >= MOST_GRAPHS:
            return None
        self.graphs[key].append(_Graph(module, images))
        return self.graphs[key][-1]


class _Graph:
    """A forward pass and, if any weight needs a gradient, its backward pass."""

    def __init__(self, module: nn.Module, images: Tensor) -> None:
        named = dict(module.named_parameters())
        learns = torch.is_grad_enabled()
        # The weights' own autograd nodes belong to the default stream, which cannot be recorded.
        aliases = {name: w.detach().requires_grad_(w.requires_grad) for name, w in named.items()}
        self.weights = [weight for weight in named.values() if learns and weight.requires_grad]
        self.holder: Any = lambda: None
        self.images, self.forward = images.clone(), torch.cuda.CUDAGraph()
        # The loader's thread goes on pinning memory meanwhile.
        mode: Any = dict(capture_error_mode='thread_local')
        precision = torch.autocast('cuda', enabled=torch.is_autocast_enabled(), cache_enabled=False)
        with replaying(False), precision, torch.cuda.graph(self.forward, **mode):
            outputs = torch.func.functional_call(module, aliases, self.images)
        self.outputs = [output.detach() for output in outputs]
        if self.weights:
            self.upstream = [torch.empty_like(output) for output in outputs]
            self.backward = torch.cuda.CUDAGraph()
            leaves = [alias for alias in aliases.values() if alias.requires_grad]
            recording = torch.cuda.graph(self.backward, self.forward.pool(), **mode)
            with torch.autocast('cuda', enabled=False), recording:
                found = torch.autograd.grad(
                    outputs, leaves, self.upstream, retain_graph=True, allow_unused=True
                )
                # In each weight's own layout, which fused optimisers insist on.
                self.gradients = [
                    (weight, part if part.stride() == weight.stride() else _like(weight, part))
                    for weight, part in zip(self.weights, found, strict=True)
                    if part is not None
                ]

    def run(self, images: Tensor) -> tuple[Tensor, ...]:
        self.images.copy_(images)
        self.forward.replay()
        return tuple(output.clone() for output in self.outputs)

    def add_gradients(self, upstream: Sequence[Tensor]) -> None:
        torch._foreach_copy_(self.upstream, list(upstream))
        self.backward.replay()
        if old := [(w.grad, part) for w, part in self.gradients if w.grad is not None]:
            torch._foreach_add_(*zip(*old, strict=True))
        if new := [(w, part) for w, part in self.gradients if w.grad is None]:
            weights, parts = zip(*new, strict=True)
            for weight, copy in zip(weights, torch._foreach_mul(parts, 1), strict=True):
                weight.grad = copy


def _like(weight: Tensor, values: Tensor) -> Tensor:
    return torch.empty_like(weight).copy_(values)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: _Graph, images: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        # The graph's activations are in use until autograd lets go of what it has saved.
        ctx.save_for_backward(holder := torch.empty(0))
        ctx.graph, graph.holder = graph, weakref.ref(holder)
        return graph.run(images)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, ...]:
        # Reading it raises torch's usual error for a second backward pass.
        _ = ctx.saved_tensors
        ctx.graph.add_gradients(upstream)
        return None, None, None
