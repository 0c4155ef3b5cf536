"""Open dataset caches with `load`; build and look after them with `prepare` and its siblings.

Every name is imported at its first use, so a training job never imports the build side.
"""

import sys

import lazy_loader

from sdcore.moved import Finder as _Finder

__version__ = "0.2.0"

sys.meta_path.append(_Finder())
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
