# The public names. Type checkers read this file, and `lazy_loader` imports each name from it at first use.

from . import images as images, pipelines as pipelines, timeseries as timeseries, video as video
from .backends.frames import ShortClipsWarning as ShortClipsWarning
from .errors import (
    BadInput as BadInput,
    CacheDamaged as CacheDamaged,
    CacheNotFound as CacheNotFound,
    CachePurged as CachePurged,
    ChecksumMismatch as ChecksumMismatch,
    DownloadError as DownloadError,
    FormatTooNew as FormatTooNew,
    LibraryError as LibraryError,
    MissingExtra as MissingExtra,
    RecipeError as RecipeError,
    SdError as SdError,
    SourceError as SourceError,
    UsageError as UsageError,
)
from .events import DataWarning as DataWarning
from .features.array import Array as Array, Array2D as Array2D, Array3D as Array3D, Array4D as Array4D
from .features.image import Image as Image
from .features.scalar import ClassLabel as ClassLabel, Value as Value
from .features.sequence import Sequence as Sequence
from .features.series import Audio as Audio, Series as Series
from .features.video import (
    EncodedFrames as EncodedFrames,
    Video as Video,
    VideoArray as VideoArray,
    VideoFile as VideoFile,
)
from .features.video_ref import VideoRef as VideoRef
from .loader.dataset import StableDataset as StableDataset
from .loader.dataset_dict import StableDatasetDict as StableDatasetDict
from .loader.opening import load as load
from .loader.scenes import SceneDataset as SceneDataset
from .loader.video_config import ClipTooShort as ClipTooShort
from .loader.video_decoding import VideoDecodeConfig as VideoDecodeConfig
from .operations.convert import convert as convert
from .operations.inspect import inspect as inspect
from .operations.listing import list_recipes as list_recipes
from .operations.prepare import prepare as prepare
from .operations.purge import purge as purge
from .operations.scaffold import new as new
from .operations.transfer import pull as pull, push as push
from .operations.verify import verify as verify
from .recipes.base import BaseDatasetBuilder as BaseDatasetBuilder, Columns as Columns, Split as Split
from .schema import (
    DatasetInfo as DatasetInfo,
    DatasetSource as DatasetSource,
    DownloadInfo as DownloadInfo,
    Features as Features,
    Version as Version,
)
from .sources.archives import members as members

__version__: str
