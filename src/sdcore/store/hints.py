"""The commands that messages offer for a cache that is absent or must be built again."""

from sdcore.errors import CacheNotFound
from sdcore.store.address import Address, name_key
from sdcore.store.manifest import Manifest
from sdcore.store.root import Root
from sdcore.store.splits import manifests_under
from sdcore.store.variants import BAKED, options_named, variant_name


def not_found(root: Root, address: Address) -> CacheNotFound:
    others = sorted({str(manifest.address) for manifest in manifests_under(root, Address(address.name))})
    hints = [f"name one that is there: {', '.join(others)}"] if others else []
    if root.files.is_local:
        hints.insert(0, _how_to_build(root, address))
    hint = "\nor ".join(hints) or f"see what is there: {root.command('inspect')}"
    where = root.processed if root.files.is_local else root.location
    return CacheNotFound(f"there is no cache {address} under {where}", hint)


def _how_to_build(root: Root, address: Address) -> str:
    """Never a command that would store other rows under the name: what is unknown is a placeholder."""
    variant = address.variant or ""
    named = options_named(BAKED.sub("", variant)) if variant else {}
    flags = [word for flag, value in (named or {}).items() for word in (f"--{flag}", value)]
    if BAKED.search(variant):
        flags += ["--pipeline", "FILE"]
    elif named is None:
        flags += ["--variant", variant, "--ITS-OPTIONS-OR-PIPELINE"]
    elif named.get("codec") == "webp":
        flags += ["--variant", variant]
    return f"build it on a data node: {root.command('prepare', address.with_variant(None), *flags)}"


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
