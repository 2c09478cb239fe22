"""The networks of the image methods. Importing this package registers them."""

from ...compat import swin_weights

swin_weights.patch()
