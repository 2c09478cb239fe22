"""Tiny copies of ACDC and Dark Zurich, in their published layouts."""

import numpy as np
from image_helpers import VOID, save, scene


def _frame(root, folder, index, labelled=True, ending='rgb_anon'):
    image, classes, _ = scene(index)
    name = f'{folder}/GOPR0001_frame_{index:06d}'
    save(root / 'rgb_anon' / f'{name}_{ending}.png', image)
    if labelled:
        ids = np.where(classes == VOID, 255, classes).astype(np.uint8)
        save(root / 'gt' / f'{name}_gt_labelTrainIds.png', ids)


def write_adverse(root):
    """Write acdc and dark_zurich, with their clear reference views."""
    acdc, zurich = root / 'acdc', root / 'dark_zurich'
    for split in 'train', 'val':
        for index, condition in enumerate(['fog', 'night']):
            _frame(acdc, f'{condition}/{split}/GOPR0001', index)
            _frame(acdc, f'{condition}/{split}_ref/GOPR0001', index, False, 'rgb_ref_anon')
            _frame(zurich, f'{split}/night/GOPR0001', index, split == 'val')
    _frame(zurich, 'train/day/GOPR0002', 2, False)
    _frame(zurich, 'val_ref/day/GOPR0001_ref', 0, False, 'ref_rgb_anon')
    return root
