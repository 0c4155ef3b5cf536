"""`verify --repair --from`: a new build that takes over the intact files and fetches the others."""

from dataclasses import replace

from sdcore.building.commit import publish
from sdcore.errors import SdError
from sdcore.events import Report
from sdcore.operations.transfer.cargo import cargo_for
from sdcore.operations.transfer.command import manifests_named
from sdcore.operations.transfer.destination import first_built_there
from sdcore.operations.transfer.places import Place
from sdcore.operations.transfer.to_folder import Landing
from sdcore.store.address import Address
from sdcore.store.build import Build
from sdcore.store.locks import locked
from sdcore.store.root import Root
from sdcore.store.splits import SplitFolder


def refetch_split(
    root: Root, split: SplitFolder, damaged: Build | None, copies: Place, threads: int | None, report: Report
) -> int:
    """Returns how many files were fetched. Where no manifest is left, the copy's takes its place."""
    address = Address.parse(split.keyed_address)
    cargo = cargo_for(copies, address, split.path.name, damaged.manifest if damaged else None)
    with locked(root.lock_file(address), report, str(cargo.manifest.address)):
        live = split.salvage()
        if (live and live.folder) != (damaged and damaged.folder):
            raise SdError("another process replaced or purged it meanwhile", "verify it again")
        if damaged:
            # The rows are the same, but Lance names its files anew in each build.
            manifest = replace(damaged.manifest, files=cargo.manifest.files, parts=cargo.manifest.parts)
        else:
            first_built = first_built_there(cargo.manifest, manifests_named(root, address))
            manifest = replace(cargo.manifest, first_built=first_built)
        with Landing(split) as landing:
            publish(landing.fill(manifest, cargo, threads, report))
    return landing.moved.copied_files
