"""From an address to the one variant that it opens."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sdcore.errors import CacheNotFound, SdError
from sdcore.store.address import Address, find_split, name_key
from sdcore.store.build import Build
from sdcore.store.manifest import Manifest
from sdcore.store.root import NO_CONFIG, Root
from sdcore.store.splits import SplitFolder, published_splits
from sdcore.store.variants import options_named, variant_name


def resolve_variant(root: Root, address: Address) -> list[SplitFolder]:
    """The published splits of the variant. A bare name means the earliest one with the dataset's own rows."""
    variants: dict[Path, list[SplitFolder]] = defaultdict(list)
    for split in published_splits(root, address):
        variants[split.path.parent].append(split)
    if address.variant and (named := variants.get(root.variant_folder(address))):
        return named
    candidates = []
    for folder, splits in variants.items():
        manifests = [described(split) for split in splits]
        config_fits = address.config or folder.parent.name == NO_CONFIG or manifests[0].default_config
        if config_fits and (address.variant or not manifests[0].changes):
            candidates.append((min(manifest.first_built for manifest in manifests), folder))
    if not candidates:
        raise not_found(root, address)
    return variants[min(candidates)[1]]


def described(split: SplitFolder) -> Manifest:
    # Passing over a variant that cannot be read would hand the job other data, so `live` raises instead.
    return (split.salvage() or split.live()).manifest


def open_builds(
    root: Root, address: Address, splits: Sequence[str] = (), *, verify: bool = False
) -> list[Build]:
    """The live builds of these splits, or of all the variant's splits."""
    folders = {folder.path.name: folder for folder in resolve_variant(root, address)}
    chosen = []
    for split in splits:
        if (key := find_split(split, folders)) is None:
            raise _split_not_found(root, [described(folder) for folder in folders.values()], split)
        chosen.append(folders[key])
    builds = [folder.live(verify=verify) for folder in chosen or folders.values()]
    _check_alike(root, [build.manifest for build in builds])
    return sorted(builds, key=lambda build: build.manifest.split_order)


def _check_alike(root: Root, manifests: list[Manifest]) -> None:
    first = manifests[0]
    for other in manifests[1:]:
        versions = f"recipe versions ({first.recipe_version} and {other.recipe_version})"
        for what, alike in [
            ("sources", first.provenance.origin.same_as(other.provenance.origin)),
            (versions, first.recipe_version == other.recipe_version),
            ("options", first.options == other.options),
            ("columns", first.schema == other.schema),
        ]:
            if not alike:
                raise SdError(
                    f"splits {first.split} and {other.split} of {first.address} were built with different "
                    f"{what}, so they do not open together",
                    f"open one split, or bring them in line: {rebuild_command(root, first)}",
                )


def _split_not_found(root: Root, present: list[Manifest], split: str) -> CacheNotFound:
    return CacheNotFound(
        f"{present[0].address} has no split {split!r}; it has {', '.join(m.split for m in present)}",
        f"if the dataset has that split, run: {rebuild_command(root, present[0], '--split', split)}",
    )


def not_found(root: Root, address: Address) -> CacheNotFound:
    dataset = Address(address.name, address.config)
    present = [build for s in published_splits(root, Address(address.name)) if (build := s.salvage())]
    others = sorted({str(build.manifest.address) for build in present})
    flags = _flags_for(address.variant)
    hint = f"build it on a data node: {root.command('prepare', dataset, *flags)}"
    if others:
        hint += f"\nor name one that is there: {', '.join(others)}"
    return CacheNotFound(f"there is no cache {address} under {root.processed}", hint)


def _flags_for(variant: str | None) -> list[str]:
    """The flags that give a variant its derived name."""
    if variant is None:
        return []
    named = options_named(variant) or {"variant": variant}
    return [word for flag, value in named.items() for word in (f"--{flag}", str(value))]


def rebuild_command(root: Root, manifest: Manifest, *more: str) -> str:
    """The command that builds this variant again from what it was built from."""
    options, provenance = manifest.options, manifest.provenance
    origin = provenance.origin
    words: list[object]
    if provenance.converted_from:
        source = Address(manifest.name, manifest.config, provenance.converted_from.variant)
        words = ["convert", source, "--to", options.format]
    else:
        recipe = origin.location + (f":{origin.config}" if origin.config else "")
        words = ["convert", recipe, "--to"] if origin.kind == "foreign" else ["prepare", recipe, "--format"]
        words.append(options.format)
        if name_key(origin.location) != name_key(manifest.name):
            words += ["--name", manifest.name]
        for path in dict.fromkeys(record.path for record in provenance.sources if record.local):
            words += ["--source", path]
        words += ["--skip-checksum"] * provenance.skip_checksum
    for flag in ("video", "codec", "quality", "resize", "limit"):
        if (value := getattr(options, flag)) is not None:
            words += [f"--{flag}", value]
    if options.pipeline:
        words += ["--pipeline", "FILE"]
    if manifest.variant != variant_name(options):
        words += ["--variant", manifest.variant]
    words += ["--on-error", "skip"] * bool(manifest.num_skipped)
    return root.command(*words, *more)
