"""Lets mmdet3d run on spconv-triton, where spconv has no build for the machine's CUDA."""

import sys

import spconv_triton.pytorch

spconv_triton.__version__ = '2.3.8'
for name in [name for name in sys.modules if name.startswith('spconv_triton')]:
    sys.modules[name.replace('_triton', '')] = sys.modules[name]
