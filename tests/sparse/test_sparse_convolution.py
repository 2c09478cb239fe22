"""Every engine against torch's dense convolutions, in values and gradients."""

import pytest
import torch
import torch.nn.functional as F
from helpers import random_voxels
from hypothesis import given
from hypothesis import strategies as st

from mmuda_plugin.sparse import (
    SparseTensor,
    StridedConv,
    SubmanifoldConv,
    TransposedConv,
    engine_name,
    keep_maps,
    sparse_tensor,
)
from mmuda_plugin.sparse.builtin import BuiltinPyramid
from mmuda_plugin.sparse.spconv_binding import SpconvPyramid, find_library

SHAPES = {
    'odd extents, negative coordinates': dict(),
    'one voxel': dict(scans=1, count=1, low=(-3, 5, -1), extent=(1, 1, 1)),
    'one voxel per scan': dict(scans=3, count=1),
    'flat': dict(count=60, low=(1, -9, 0), extent=(11, 11, 1)),
    'several tiles': dict(count=900, low=(-9, -8, -5), extent=(17, 15, 11)),
}


@pytest.fixture(
    params=[
        'numba',
        'torch',
        'spconv',
        pytest.param('triton on cuda', marks=pytest.mark.cuda),
        pytest.param('torch on cuda', marks=pytest.mark.cuda),
        pytest.param('spconv on cuda', marks=pytest.mark.cuda),
    ]
)
def engine(request, monkeypatch):
    """The pyramid's constructor, and the tensor options that select the engine."""
    if request.param == 'spconv':
        library = request.getfixturevalue('spconv_cpu')
        return lambda coords: SpconvPyramid(coords, library), {}
    if request.param == 'spconv on cuda':
        if not find_library():
            pytest.skip('needs a CUDA build of spconv')
        return lambda coords: SpconvPyramid(coords.cuda(), find_library()), dict(device='cuda')
    if request.param == 'triton on cuda':
        monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)
        return lambda coords: triton_pyramid(coords.cuda()), dict(device='cuda')
    if request.param == 'torch on cuda':
        return lambda coords: BuiltinPyramid(coords.cuda()), dict(device='cuda')
    return BuiltinPyramid, dict(dtype=torch.float64) if request.param == 'torch' else {}


def triton_pyramid(coords):
    pytest.importorskip('triton', minversion='3')
    from mmuda_plugin.sparse.gpu_pyramid import TritonPyramid

    return TritonPyramid(coords)


def dense_network(layers, features, coords):
    """The layers as masked dense convolutions, in float64 on the CPU."""
    scan, cells = coords[:, 0].long(), coords[:, 1:].long()
    cells = cells - cells.amin(0) // 4 * 4
    where = scan, *cells.T
    grid = torch.zeros(scan.max() + 1, *(cells.amax(0) // 4 + 1) * 4, features.shape[1]).double()
    masks = [grid[..., :1].index_put(where, torch.ones(1).double()).movedim(-1, 1)]
    x = grid.index_put(where, features.cpu().double()).movedim(-1, 1)
    for layer in layers:
        weight = layer.weight.cpu().double().movedim(-1, 1)
        if isinstance(layer, StridedConv):
            masks.append(F.max_pool3d(masks[-1], 2))
            x = F.conv3d(x, weight, stride=2)
        elif isinstance(layer, TransposedConv):
            masks.pop()
            x = F.conv_transpose3d(x, weight.transpose(0, 1), stride=2)
        else:
            x = F.conv3d(x, weight, padding=layer.kernel_size // 2)
        x = x * masks[-1]
    return x.movedim(1, -1)[where]


def assert_matches_dense(layers, coords, pyramid=BuiltinPyramid, options=(), error=2e-5):
    network = torch.nn.Sequential(*layers).to(**dict(options))
    features = torch.randn(len(coords), layers[0].in_channels).to(**dict(options)).requires_grad_()
    sparse = network(SparseTensor(features, pyramid(coords))).features
    dense = dense_network(layers, features, coords).to(sparse)
    upstream, inputs = torch.randn_like(sparse), [features, *network.parameters()]
    found = sparse, *torch.autograd.grad(sparse, inputs, upstream)
    expected = dense, *torch.autograd.grad(dense, inputs, upstream)
    for actual, wanted in zip(found, expected, strict=True):
        torch.testing.assert_close(actual, wanted, rtol=0, atol=error * wanted.abs().max().item())


@pytest.mark.parametrize('shape', SHAPES)
@pytest.mark.parametrize('kernel', [3, 5])
def test_submanifold(engine, shape, kernel):
    assert_matches_dense(
        [SubmanifoldConv(3, 7, kernel)], random_voxels(1, **SHAPES[shape]), *engine
    )


@pytest.mark.parametrize('shape', SHAPES)
def test_down_and_up(engine, shape):
    layers = [
        *(StridedConv(4, 6), SubmanifoldConv(6, 5), StridedConv(5, 8), SubmanifoldConv(8, 8)),
        *(TransposedConv(8, 5), SubmanifoldConv(5, 6), TransposedConv(6, 3)),
    ]
    assert_matches_dense(layers, random_voxels(2, **SHAPES[shape]), *engine)


@given(
    seed=st.integers(0, 1000),
    count=st.integers(1, 300),
    low=st.tuples(*[st.integers(-5000, 5000)] * 3),
    extent=st.tuples(*[st.integers(1, 9)] * 3),
    widths=st.tuples(*[st.integers(1, 120)] * 3),
)
def test_any_widths_and_places(seed, count, low, extent, widths):
    a, b, c = widths
    layers = [SubmanifoldConv(a, b), StridedConv(b, c), TransposedConv(c, a)]
    assert_matches_dense(layers, random_voxels(seed, 2, count, low, extent))


@pytest.mark.skipif(torch.cuda.is_available(), reason='the kernels run on the GPU instead')
def test_triton_kernels_in_its_interpreter():
    coords = random_voxels(5, count=70, low=(-66, 61, -3), extent=(7, 6, 5))
    layers = [StridedConv(3, 40), SubmanifoldConv(40, 5), TransposedConv(5, 3)]
    assert_matches_dense(layers, coords, triton_pyramid)
    with torch.no_grad():
        layer, features, few = SubmanifoldConv(3, 4, 5), torch.randn(40, 3), coords[:40]
        found = layer(SparseTensor(features, triton_pyramid(few))).features
        torch.testing.assert_close(found, dense_network([layer], features, few).float())
    pyramid = triton_pyramid(coords.flip(0))
    assert torch.equal(pyramid.batch_index(0), coords[:, 0].flip(0))
    with pytest.raises(ValueError, match='repeats'):
        triton_pyramid(coords[[0, 0]])
    with pytest.raises(ValueError, match='larger voxels'):
        triton_pyramid(torch.tensor([[0, 0, 0, 0], [0, 300_000, 0, 0]]))


@pytest.mark.cuda
@pytest.mark.parametrize('dtype', [None, torch.float16, torch.bfloat16])
def test_triton_kernels_on_wide_layers_in_lower_precision(dtype):
    layers = [SubmanifoldConv(96, 192), StridedConv(192, 256), TransposedConv(256, 96)]
    coords = random_voxels(6, count=2000, extent=(19, 17, 15)).cuda()
    error = 3e-2 if dtype == torch.bfloat16 else 1e-2
    with torch.autocast('cuda', dtype, enabled=dtype is not None):
        options = dict(device='cuda')
        assert_matches_dense(layers, coords.cpu(), lambda _: triton_pyramid(coords), options, error)


def test_two_networks_share_one_pyramid(engine):
    build, options = engine
    coords = random_voxels(3)
    layers = [StridedConv(4, 4), SubmanifoldConv(4, 4), TransposedConv(4, 4), SubmanifoldConv(4, 4)]
    pyramid = build(coords)
    for _ in range(2):
        assert_matches_dense(layers, coords, lambda _: pyramid, options)


def test_spconv_builds_each_map_once(spconv_cpu, monkeypatch):
    calls, build = [], spconv_cpu.ops.get_indice_pairs
    monkeypatch.setattr(spconv_cpu.ops, 'get_indice_pairs', lambda *a: calls.append(a) or build(*a))
    layers = [StridedConv(4, 4), SubmanifoldConv(4, 4), StridedConv(4, 4), TransposedConv(4, 4)]
    x = SparseTensor(torch.randn(400, 4), SpconvPyramid(random_voxels(3), spconv_cpu))
    teacher, student = (torch.nn.Sequential(*layers)(x).features for _ in range(2))
    assert len(calls) == 3 and torch.equal(teacher, student)


def test_maps_are_shared_only_on_request():
    coords, features = random_voxels(0), torch.zeros(400, 1)
    assert sparse_tensor(features, coords).pyramid is not sparse_tensor(features, coords).pyramid
    keep_maps(coords)
    assert sparse_tensor(features, coords).pyramid is sparse_tensor(features, coords).pyramid


def test_a_gpus_engine_can_be_chosen(monkeypatch):
    monkeypatch.setenv('MMUDA_SPARSE_ENGINE', 'Triton')
    names = [engine_name(torch.device(kind)) for kind in ('cuda', 'cpu')]
    assert names == ['built-in (Triton)', 'built-in (Numba)']
    monkeypatch.setenv('MMUDA_SPARSE_ENGINE', 'fast')
    with pytest.raises(ValueError, match='triton or torch'):
        engine_name(torch.device('cuda'))


def test_thread_count_changes_no_output():
    x = sparse_tensor(torch.randn(1800, 20), random_voxels(4, **SHAPES['several tiles']))
    layer, threads = SubmanifoldConv(20, 20), torch.get_num_threads()
    outputs = []
    for count in 1, 2, threads:
        torch.set_num_threads(count)
        outputs.append(layer(x).features)
        assert torch.get_num_threads() == count
    assert torch.equal(outputs[0], outputs[1])


def test_cpu_build_of_spconv_is_never_the_engine():
    if not pytest.importorskip('spconv.cppconstants').CPU_ONLY_BUILD:
        pytest.skip('needs the CPU build of spconv')
    assert engine_name(torch.device('cpu')) == 'built-in (Numba)'
    assert engine_name(torch.device('cuda')) != 'spconv'


@pytest.mark.parametrize(
    'coords, channels, message',
    [
        (torch.zeros(2, 4, dtype=torch.int32), 3, 'repeats'),
        (torch.zeros(1, 4), 3, 'integers'),
        (torch.zeros(1, 3, dtype=torch.int32), 3, 'scan index first'),
        (torch.zeros(1, 4, dtype=torch.int32), 2, 'in_channels'),
    ],
)
def test_bad_input(coords, channels, message):
    with pytest.raises(ValueError, match=message):
        SubmanifoldConv(3, 4)(sparse_tensor(torch.zeros(len(coords), channels), coords))
