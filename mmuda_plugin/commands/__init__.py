"""One module per command, with ``add_arguments`` and ``run``. Its docstring is its help.

Heavy imports wait until ``run``, so that ``mmuda --help`` is quick.
"""
