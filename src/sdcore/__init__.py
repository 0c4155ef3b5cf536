"""Open dataset caches with `load`; build and look after them with `prepare` and its siblings.

Every name is imported at its first use, so a training job never imports the build side.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
