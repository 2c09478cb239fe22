"""The same as ``mmuda train``, where OpenMMLab users and mim look for it."""

import sys

from mmuda_plugin.cli import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
