"""`sd prepare`: builds the splits of a recipe that are missing or out of date."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import sdcore
from sdcore.building.engine import build_splits
from sdcore.building.recipe_feed import RecipeFeed, data_path, read_info
from sdcore.building.settings import DEFAULT_SHARD_SIZE, RunSettings
from sdcore.building.shaping import canonical, video_storage
from sdcore.errors import SdError, UsageError, blaming
from sdcore.events import Notice, Report, silent
from sdcore.operations.prepare.differences import telling_differences
from sdcore.operations.prepare.existing import (
    check_name_is_free,
    first_built,
    manifests_of,
    usable_build,
    withdraw_lost_splits,
)
from sdcore.operations.prepare.results import BuildResult, build_result
from sdcore.operations.requests import Steps, choose_splits, listed, parse_size, store_options
from sdcore.options import StoreOptions
from sdcore.recipes.assets import Access, Assets
from sdcore.recipes.base import BuilderClass
from sdcore.recipes.finding import Recipe, open_recipe, origin_of
from sdcore.store.address import Address, check_name
from sdcore.store.build import Build
from sdcore.store.locks import locked
from sdcore.store.manifest import About, Manifest, Provenance, SourceRecord, digest_of
from sdcore.store.root import PathLike, Root, absolute
from sdcore.store.variants import changes, options_named, variant_name


def prepare(
    recipe: PathLike | BuilderClass,
    *,
    format: str | None = None,
    split: str | Iterable[str] | None = None,
    source: PathLike | Iterable[PathLike] | None = None,
    skip_checksum: bool = False,
    offline: bool = False,
    name: str | None = None,
    video: str | None = None,
    codec: str | None = None,
    quality: int | None = None,
    variant: str | None = None,
    resize: int | None = None,
    limit: int | None = None,
    pipeline: Steps | None = None,
    shard_size: int | str | None = None,
    workers: int | None = None,
    on_error: str = "fail",
    force: bool = False,
    ray: str | None = None,
    cache_dir: PathLike | None = None,
    download_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    report: Report = silent,
) -> BuildResult:
    """Build a catalogue recipe, a recipe file or class, or a folder or archive of media.

    The arguments are the flags of `sd prepare`. A split whose sources, recipe version and options are
    unchanged is left alone, and an interrupted build resumes.
    """
    root = Root.locate(cache_dir, download_dir, processed_cache_dir)
    settings = RunSettings(parse_size(shard_size, "--shard-size"), workers, on_error, force, ray, report)
    origin, addressed_variant = origin_of(recipe)
    choices = {
        "format": format,
        "video": video,
        "codec": codec,
        "quality": quality,
        "resize": resize,
        "limit": limit,
    }
    if addressed_variant:
        variant = variant or addressed_variant
        choices |= {k: v for k, v in (options_named(addressed_variant) or {}).items() if choices[k] is None}
    options = store_options(pipeline=pipeline, **choices)  # type: ignore[arg-type]
    access = Access([absolute(path) for path in listed(source)], skip_checksum, offline)
    if access.sources and origin.kind in ("folder", "foreign"):
        raise UsageError(f"{origin.location} is itself the source", "leave out --source")
    return prepare_with(root, recipe, name, options, variant, split, settings, access)


def prepare_with(
    root: Root,
    recipe: PathLike | BuilderClass,
    name: str | None,
    options: StoreOptions,
    variant: str | None,
    splits: str | Iterable[str] | None,
    settings: RunSettings,
    access: Access = Access(),  # noqa: B008
) -> BuildResult:
    name = None if name is None else check_name(name, "name")
    opened = open_recipe(
        origin_of(recipe)[0], access.sources, name, recipe if isinstance(recipe, type) else None
    )
    return _Preparation(root, opened, access, settings).run(options, variant, splits)


class _Preparation:
    def __init__(self, root: Root, recipe: Recipe, access: Access, settings: RunSettings) -> None:
        self.root = root
        self.recipe = recipe
        self.access = access
        self.settings = settings
        self.dataset = Address(recipe.name, recipe.builder.config)
        related = [m for m in manifests_of(root, self.dataset) if m.provenance.origin == recipe.origin]
        known = [record for manifest in related for record in manifest.provenance.sources]
        with blaming(recipe.label, lambda: "to list its splits and assets"):
            self.all_splits = list(recipe.builder._splits())
            self.assets = Assets(recipe, root, access, known, settings.report)

    def run(
        self, options: StoreOptions, variant: str | None, wanted: str | Iterable[str] | None
    ) -> BuildResult:
        root, settings = self.root, self.settings
        splits = choose_splits(wanted, self.all_splits, self.dataset)
        for line in self.recipe.builder._findings():
            settings.report(Notice(line) if isinstance(line, str) else line)
        options = canonical(options, self._own_video_storage(splits, options))
        address = replace(self.dataset, variant=variant_name(options, variant))
        with (
            locked(root.lock_file(address), settings.report, str(address)),
            telling_differences(root, address, settings.report),
        ):
            check_name_is_free(root, address, self.recipe.origin, splits, settings.force, settings.report)
            current = {split: build for split in splits if (build := self._current(address, split, options))}
            stale = [split for split in splits if split not in current]
            built = self._build(address, stale, options) if stale else {}
            if wanted is None and self.recipe.origin.kind != "foreign":
                withdraw_lost_splits(root, address, self.all_splits, settings.report)
            return build_result(root, list(current.values()), built)

    def _own_video_storage(self, splits: list[str], options: StoreOptions) -> str | None:
        """Asked without the raw files where possible, so that a cache is up to date after they are purged."""
        with suppress(SdError):
            return video_storage(read_info(self.recipe).features)
        if not options.video:
            return None
        for split in splits:
            self.assets.fetch(split)
        return video_storage(read_info(self.recipe).features)

    def _current(self, address: Address, split: str, options: StoreOptions) -> Build | None:
        build = usable_build(self.root, address, split, self.settings.report)
        if build is None or self.settings.force:
            return None
        manifest, recipe = build.manifest, self.recipe
        if manifest.recipe_version != recipe.builder.VERSION:
            reason = f"the recipe's version went from {manifest.recipe_version} to {recipe.builder.VERSION}"
        elif digest_of(manifest.options) != digest_of(options):
            reason = "the options changed"
        elif self.settings.shard_size not in (None, manifest.shard_size):
            reason = "the shard size changed"
        elif manifest.provenance.fingerprint != recipe.fingerprint(split):
            reason = "its recipe file changed" if recipe.origin.kind == "file" else "its source changed"
        elif not self.assets.unchanged(split, manifest.provenance.sources):
            reason = "its source changed"
        else:
            return build
        self.settings.report(Notice(f"building {address} {split} again: {reason}"))
        return None

    def _build(
        self, address: Address, splits: list[str], options: StoreOptions
    ) -> dict[str, tuple[Build, int]]:
        sources = {split: self.assets.fetch(split) for split in splits}
        paths: dict[str, Path | None] = {split: data_path(records) for split, records in sources.items()}
        feed = RecipeFeed(self.recipe, paths, options, self.settings.report)
        drafts = [self._draft(address, split, options, feed, sources[split]) for split in splits]
        return build_splits(self.root, drafts, feed, self.settings)

    def _draft(
        self,
        address: Address,
        split: str,
        options: StoreOptions,
        feed: RecipeFeed,
        sources: list[SourceRecord],
    ) -> Manifest:
        builder, info = self.recipe.builder, feed.info
        source = builder._source()
        earlier = [m.shard_size for m in manifests_of(self.root, address) if m.split == split]
        return Manifest(
            name=address.name,
            config=address.config,
            default_config=address.config is not None and address.config == builder.DEFAULT_CONFIG,
            variant=str(address.variant),
            split=split,
            layout=options.layout,
            recipe_version=str(builder.VERSION),
            options=options,
            changes=changes(options),
            shard_size=self.settings.shard_size or next(iter(earlier), DEFAULT_SHARD_SIZE),
            schema=feed.features.to_json(),
            about=About(
                info.description or source.title,
                info.homepage or source.homepage,
                info.citation or source.citation,
                info.license or source.license,
                info.supervised_keys,
            ),
            provenance=Provenance(
                self.recipe.origin,
                sources,
                self.recipe.fingerprint(split),
                self.access.skip_checksum,
                sd_version=sdcore.__version__,
            ),
            first_built=first_built(self.root, address),
        )
