"""The same as ``mmuda test``, where OpenMMLab users and mim look for it."""

import sys

from mmuda_plugin.cli import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
