"""`sd verify` for a bucket. Objects are hashed as they stream by; nothing is written to a disk."""

import shlex
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace

from sdcore.errors import CacheDamaged, FormatTooNew, SdError
from sdcore.events import Report
from sdcore.operations.transfer.bucket import Bucket, as_folder, build_key
from sdcore.operations.transfer.cargo import Cargo, File, WrongFile, cargo_for, same_build
from sdcore.operations.transfer.destination import first_built_there
from sdcore.operations.transfer.places import Place
from sdcore.operations.transfer.to_bucket import publish_upload, upload_files
from sdcore.operations.verify.command import Problem, SplitVerdict, VerifyResult
from sdcore.store.address import Address
from sdcore.store.manifest import ListedFile, Manifest
from sdcore.store.root import BUILDS, MANIFEST


def verify_bucket(
    url: str, address: Address | None, quick: bool, copies: Place | None, threads: int | None, report: Report
) -> VerifyResult:
    """With `copies`, damaged objects are sent again from there."""
    bucket, verdicts = Bucket(url), []
    for key in bucket.split_keys(address):
        check = _Check(bucket, key, threads, report)
        if verdict := check.verdict(quick):
            verdicts.append(
                check.mended(verdict, copies) if copies and verdict.status == "damaged" else verdict
            )
    if address and not verdicts:
        raise bucket.not_found(address)
    return VerifyResult(
        bucket.location, all(each.status in ("ok", "repaired") for each in verdicts), verdicts
    )


class _Check:
    def __init__(self, bucket: Bucket, key: str, threads: int | None, report: Report) -> None:
        self.bucket = bucket
        self.key = key
        self.threads = threads
        self.report = report
        self.manifest: Manifest | None = None
        # What is wrong, by the path within the build.
        self.faults: dict[str, str] = {}

    def verdict(self, quick: bool) -> SplitVerdict | None:
        """None for a split that no push has finished."""
        where, folder = f"{self.bucket.location}/{self.key}", as_folder(self.key)
        verdict = SplitVerdict(folder.keyed_address, folder.path.name, "ok", where)
        problems = []
        try:
            self.manifest = self.bucket.read_manifest(self.key)
        except FormatTooNew as error:
            problems = [_manifest_problem(where, error)]
            return replace(verdict, status="too new", problems=problems, remedy="upgrade sd")
        except (CacheDamaged, FileNotFoundError) as error:
            problems.append(_manifest_problem(where, error))
            self.manifest = self._salvage()
            if self.manifest is None and isinstance(error, FileNotFoundError):
                return None
        if manifest := self.manifest:
            verdict = replace(
                verdict, address=str(manifest.address), split=manifest.split, bytes=manifest.num_bytes
            )
            self._check_copy(manifest)
            self._check_files(manifest, quick)
            problems += [
                Problem(self.bucket.where(manifest, p), text) for p, text in sorted(self.faults.items())
            ]
        remedy = f"run: {shlex.join(['sd', 'verify', self.bucket.location, '--repair', '--from', 'ROOT'])}"
        return replace(verdict, status="damaged", problems=problems, remedy=remedy) if problems else verdict

    def _salvage(self) -> Manifest | None:
        for build in reversed(self.bucket.objects.folders(f"{self.key}/{BUILDS}")):
            with suppress(CacheDamaged, FormatTooNew, FileNotFoundError):
                manifest = self.bucket.read_manifest(self.key, f"{build.removeprefix(f'{self.key}/')}/")
                if build_key(manifest) == build:
                    return manifest
        return None

    def _check_copy(self, manifest: Manifest) -> None:
        try:
            if not same_build(self.bucket.read_manifest(self.key, f"{BUILDS}/{manifest.build}/"), manifest):
                self.faults[MANIFEST] = "differs from the split's manifest"
        except (CacheDamaged, FormatTooNew, FileNotFoundError) as error:
            folder = f"{self.bucket.location}/{build_key(manifest)}"
            self.faults[MANIFEST] = _manifest_problem(folder, error).problem

    def _check_files(self, manifest: Manifest, quick: bool) -> None:
        cargo, sizes = Cargo(self.bucket, manifest), self.bucket.objects.sizes(build_key(manifest))

        def read(listing: ListedFile) -> bytes | None:
            try:
                return cargo.read(listing)
            except WrongFile as error:
                self.faults[listing.path] = error.problem
                return None

        def problem_of(file: File) -> str | None:
            if (size := sizes.get(file.path)) != file.size:
                return "is missing" if size is None else f"has {size} bytes instead of {file.size}"
            try:
                deque(() if quick else cargo.chunks(file), maxlen=0)
            except WrongFile as error:
                return error.problem
            return None

        files = cargo.files(manifest, read)
        with closing(cargo.in_parallel(problem_of, files, self.threads, self.report, "checking")) as results:
            for file, problem in results:
                if problem:
                    self.faults[file.path] = problem

    def mended(self, verdict: SplitVerdict, copies: Place) -> SplitVerdict:
        """An object is replaced whole, and by what its manifest always said, so no reader is disturbed."""
        try:
            address = Address.parse(verdict.address)
            cargo = cargo_for(copies, address, verdict.split, self.manifest)
            if (manifest := self.manifest) is None:
                present = self.bucket.manifests(Address(address.name), passing_damage=True)
                manifest = replace(cargo.manifest, first_built=first_built_there(cargo.manifest, present))
                self._check_files(manifest, quick=False)
            if manifest.files != cargo.manifest.files:
                raise SdError("it has these rows in other files", "send that build with `sd push`")
            moved = upload_files(self.bucket, manifest, cargo, self.threads, self.report, self.faults)
            publish_upload(self.bucket, manifest)
        except SdError as error:
            return replace(verdict, remedy=f"it cannot be repaired from {copies.location}: {error}")
        return replace(verdict, status="repaired", refetched_files=moved.copied_files, remedy=None)


def _manifest_problem(folder: str, error: Exception) -> Problem:
    path = f"{folder}/{MANIFEST}"
    return Problem(
        path, error.message.removeprefix(f"{path} ") if isinstance(error, SdError) else "is missing"
    )
