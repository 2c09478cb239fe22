"""Time MinkUNet34, forward and backward with maps included, against mmdet3d's on spconv.

Run from the repository, on an idle machine: python benchmarks/backbone.py SCAN.bin
"""

import argparse
import statistics
import time

import torch

from mmuda_plugin.lidar import MinkUNet34
from mmuda_plugin.lidar.scan_files import read_points
from mmuda_plugin.lidar.voxelize import voxelize
from mmuda_plugin.sparse import engine_name


def stock_backbone(device: torch.device) -> torch.nn.Module:
    import spconv.pytorch
    from mmdet3d.models.backbones import MinkUNetBackbone

    if device.type == 'cpu':
        # Its backward pass asks for a CUDA stream even on a CPU.
        spconv.pytorch.ops.get_current_stream = lambda: 0
    return MinkUNetBackbone(3, encoder_blocks=[2, 3, 4, 6], sparseconv_backend='spconv')


def seconds(network: torch.nn.Module, features: torch.Tensor, coords: torch.Tensor) -> float:
    network.zero_grad()
    start = time.perf_counter()
    network(features, coords).square().mean().backward()
    if features.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scan', help='a .bin file of x, y, z, intensity')
    parser.add_argument('--voxel-size', type=float, default=0.05)
    parser.add_argument('--repeats', type=int, default=5)
    args = parser.parse_args()

    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    view = voxelize(read_points(args.scan), None, args.voxel_size).standard
    features = torch.tensor(view.points[:, :3], device=device)
    # The stock backbone takes no negative coordinates.
    cells = torch.from_numpy(view.cells - view.cells.min(0))
    coords = torch.nn.functional.pad(cells, (1, 0)).to(device)
    networks = {
        f'MinkUNet34, {engine_name(device)}': MinkUNet34(3).to(device),
        'MinkUNetBackbone, spconv': stock_backbone(device).to(device),
    }
    # They take turns, so that a change in the machine's speed hits both. Round one is a warm-up.
    rounds = [
        [seconds(network, features, coords) for network in networks.values()]
        for _ in range(args.repeats + 1)
    ]
    medians = [statistics.median(times) for times in zip(*rounds[1:], strict=True)]
    print(f'{len(coords):,} voxels on {device}, {torch.get_num_threads()} threads')
    for name, median in zip(networks, medians, strict=True):
        print(f'{name:<32}{median:7.3f} s')
    print(f'{"Speed-up":<32}{medians[1] / medians[0]:7.2f} x')


if __name__ == '__main__':
    main()
