"""Provisioning: everything is built in a staging folder, and then renamed into place, the lock last."""

import logging
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.base.errors import BadInput, Conflict, OrchestratorError
from orchestrator.demands import demand_folder
from orchestrator.memory.revision import Revision
from orchestrator.package.build import assemble
from orchestrator.package.checkout_view import View, narrowed
from orchestrator.package.gather import gather
from orchestrator.package.manifest import render_manifest
from orchestrator.rules.rule_file import checks_for
from orchestrator.sandbox import (
    file_hook,
    file_notes,
    guard,
    sandbox_paths,
    shelf,
    sources,
    staging,
    verify_sandbox,
    viewing,
)
from orchestrator.sandbox.agent_files import digest_file
from orchestrator.sandbox.checkouts import starting_point
from orchestrator.sandbox.generated_files import GeneratedFiles
from orchestrator.sandbox.host_files import HostFile, Plan, SkippedHostFile, plan_files, possible_paths
from orchestrator.sandbox.lock import Checkout, Lock, Options, Selection, digest, usable_lock
from orchestrator.sandbox.rendering import Renderer
from orchestrator.sandbox.surrounding_checkout import SurroundingCheckout
from orchestrator.store import disk
from orchestrator.store.config import CONFIG_PATH
from orchestrator.store.objects import NotOurs
from orchestrator.version import __version__

log = logging.getLogger(__name__)


#: Hides the folder even from a checkout that is made later, or whose `.gitignore` allows every `*.md`.
_IGNORE_FILE, _IGNORE_ALL = f"{sandbox_paths.FOLDER}/.gitignore", b"*\n"


@dataclass(frozen=True)
class Provisioned:
    directory: Path
    demand: str
    #: The knowledge commit of the package and the shelf.
    commit: str
    #: The package's file.
    context: Path
    sha256: str
    tokens: int
    budget: int
    #: The files that the package names, best first, as `REPO:PATH`.
    files: tuple[str, ...]
    #: The files that hold the package or register the server, and those with only permissions or hooks.
    hosts: list[HostFile]
    settings: list[HostFile]
    skipped: list[SkippedHostFile]
    checkouts: dict[str, Path]
    #: Sentences on where and how to start the hosts.
    advice: list[str]
    #: The names of the skills that the hosts were given.
    skills: list[str]


class Provisioning:
    """One demand's sandbox. The package is built before any file is put in place."""

    def __init__(
        self, revision: Revision, upstream: shelf.Upstream, demand_id: str, options: Options
    ) -> None:
        snapshot = revision.snapshot
        self._revision, self._snapshot = revision, snapshot
        self._upstream = upstream
        self._options = options
        self._project = snapshot.config.full_name
        self._demand = demand_folder.load(snapshot, demand_id)

    def into(self, root: Path) -> Provisioned:
        _check_root(root)
        new_folders = [folder for folder in (root, *root.parents) if not folder.exists()]
        root.mkdir(parents=True, exist_ok=True)
        try:
            with staging.exclusive(root):
                staging.recover(root)
                earlier = usable_lock(root)
                generated = GeneratedFiles(
                    root, SurroundingCheckout.around(root), earlier.written if earlier else {}
                )
                self._check_site(generated, earlier)
                with staging.scratch_folder(root) as scratch, ThreadPoolExecutor(1) as thread:
                    new_shelf = None
                    if not (root / sandbox_paths.SHELF).exists():
                        # Git makes the shelf while the package is built.
                        new_shelf = thread.submit(shelf.create, scratch / "shelf", self._upstream)
                    self._build()
                    return self._fill(generated, earlier, scratch, new_shelf)
        except BaseException as problem:
            if new_folders:
                with suppress(OSError):
                    for folder in new_folders:
                        folder.rmdir()
            elif isinstance(problem, PermissionError):
                _name_the_owner(root)
            raise

    def _check_site(self, generated: GeneratedFiles, earlier: Lock | None) -> None:
        folder = generated.root / sandbox_paths.FOLDER
        if generated.enclosing and generated.enclosing.tracks(folder):
            raise Conflict(f"{folder} is tracked by Git. Untrack it, or choose another folder.")
        ours = any((generated.root / path).exists() for path in (sandbox_paths.LOCK, sandbox_paths.SHELF))
        if not ours and any(not path.name.startswith(sandbox_paths.EDITED) for path in folder.glob("*")):
            raise Conflict(f"{folder} holds files that provisioning did not write. Move it away first.")
        if earlier and earlier.project != self._project:
            raise Conflict(
                f"{generated.root} is a sandbox of {earlier.project}, and its shelf may hold unpushed work. "
                f"Choose another folder for {self._project}, or delete {folder}."
            )

    def _build(self) -> None:
        self._material = self._gathered = gather(self._revision, self._demand.id)
        self._package = assemble(self._material, self._snapshot, budget=self._options.budget)
        self._views: dict[str, View] = {}
        self._manifest = render_manifest(self._revision, self._demand.id).encode()

    def _fill(
        self, generated: GeneratedFiles, earlier: Lock | None, scratch: Path, new_shelf: Future[Path] | None
    ) -> Provisioned:
        root, involved = generated.root, self._demand.involved(self._snapshot)
        checkouts = sources.find(root, generated.enclosing, self._snapshot, involved)
        missing = [name for name in involved if self._options.clone and name not in checkouts]
        for name in missing:
            sources.check_free(root / name)
        self._look_at(checkouts)
        checkouts |= {name: root / name for name in missing}
        plan = self._plan(generated, checkouts, earlier)
        inside = [name for name, top in checkouts.items() if top.parent == root]
        written_before = generated.written_before(possible_paths(root))

        generated.exclude([*inside, *plan.contents, *plan.adopted, *written_before])
        repos = self._snapshot.config.repos
        clones = {name: sources.clone(name, repos[name], scratch) for name in missing}
        if clones and self._look_at(checkouts | clones):
            plan = self._plan(generated, checkouts, earlier)
        plan.contents = generated.ignore_files(plan.contents) | plan.contents
        lock = self._lock(plan, self._starting_points(root, checkouts, clones, earlier))
        generated.save_edits(written_before)
        staged = self._stage(root, scratch, lock, new_shelf)
        for name, clone in clones.items():
            clone.rename(root / name)
        generated.write(plan.contents, scratch)
        plan.apply_edits(root)
        generated.remove(path for path in reversed(written_before) if path not in plan.contents)
        if staged:
            staging.publish(root, staged)
        generated.exclude([*inside, *plan.contents, *plan.adopted])

        if not (earlier and earlier.demand == lock.demand):
            self._set_aside(root, lock)
        waits = self._demand.by_stranger or self._snapshot.config.memory.review
        is_apart = waits or self._revision.is_held_out
        sandbox_paths.note_trust(root, lock.demand, None if is_apart else lock.location)
        for skipped in plan.skipped:
            log.warning(skipped.reason)
        if earlier and (earlier.demand != lock.demand or self._demand.status != "open"):
            verify_sandbox.warn_of_findings(
                root, self._snapshot, earlier.demand, is_current=earlier.demand == lock.demand
            )
        self._warn_of_slips(earlier)
        for caution in self._material.cautions.values():
            log.warning(caution)
        for name in missing:
            sources.warn_if_index_differs(self._snapshot, name, lock.checkouts[name].commit)
        return Provisioned(
            directory=root,
            demand=lock.demand,
            commit=lock.commit,
            context=root / sandbox_paths.CONTEXT,
            sha256=lock.sha256,
            tokens=lock.tokens,
            budget=lock.options.budget,
            files=lock.selected.files,
            hosts=plan.files,
            settings=plan.settings,
            skipped=plan.skipped,
            skills=plan.skills,
            advice=[
                *sources.lacking(self._snapshot, involved, checkouts),
                *_advice(root, self._options, inside),
            ],
            checkouts=checkouts,
        )

    def _set_aside(self, root: Path, lock: Lock) -> None:
        """What is uncommitted at the start is a person's work, also in a file that the agent then edits."""
        starts = guard.starts_in(root, lock.as_dict()["checkouts"])
        if any(start.uncommitted for start in starts) and (checks := self._checks(lock.checkouts)):
            with (
                suppress(OrchestratorError, OSError),
                guard.Ledger.of_sandbox(root, lock.demand).opened() as notes,
            ):
                guard.Guard(checks, starts, notes).set_aside()

    def _look_at(self, checkouts: Mapping[str, Path]) -> bool:
        """Fit the package to the checkouts. True if that changed it."""
        revision = self._revision
        tops = {name: top for name, top in checkouts.items() if name in self._gathered.maps}
        seen = {name: viewing.of_branch(revision, name, top) for name, top in tops.items()}
        if (
            releases := {name: one.releases for name, one in seen.items() if one.releases}
        ) != revision.releases:
            revision.releases = releases
            self._gathered = gather(revision, self._demand.id)
        seen = {name: viewing.with_files(one, name, tops[name], self._gathered) for name, one in seen.items()}
        views = {name: one for name, one in sorted(seen.items()) if one.is_other_branch or one.lacking}
        if views == self._views:
            return False
        self._views, self._material = views, narrowed(self._gathered, views)
        self._package = assemble(self._material, self._snapshot, budget=self._options.budget)
        return True

    def _plan(self, generated: GeneratedFiles, checkouts: Mapping[str, Path], earlier: Lock | None) -> Plan:
        renderer = Renderer(self._material, self._snapshot, self._options.budget, generated.root, checkouts)
        return plan_files(generated, renderer, self._options, earlier, guards=bool(self._checks(checkouts)))

    def _checks(self, repos: Collection[str]) -> bytes | None:
        checks = checks_for(self._snapshot, self._options.audience) if self._options.hooks else []
        return guard.table(checks, {name: self._snapshot.config.repos[name] for name in repos})

    def _warn_of_slips(self, earlier: Lock | None) -> None:
        demand, before = self._demand, earlier.options.hosts if earlier else ()
        if demand.status != "open":
            log.warning(f"{demand.id} is {demand.status}. To work on it, run `demand reopen` first.")
        if dropped := " and ".join(host for host in before if host not in self._options.hosts):
            log.warning(f"The files for {dropped} were removed. Name a host each time to keep its files.")

    def _starting_points(
        self, root: Path, checkouts: Mapping[str, Path], clones: Mapping[str, Path], earlier: Lock | None
    ) -> dict[str, Checkout]:
        """Each checkout's baseline.

        A refresh keeps the old one, so that earlier work still counts as changed.
        """
        kept = earlier.checkouts if earlier and earlier.demand == self._demand.id else {}
        points = {}
        for name, top in sorted(checkouts.items()):
            path, branch = os.path.relpath(top, root), self._snapshot.config.repos[name].branch
            unchanged = name in kept and name not in clones and kept[name].path == path
            points[name] = kept[name] if unchanged else starting_point(clones.get(name, top), path, branch)
        return points

    def _lock(self, plan: Plan, checkouts: dict[str, Checkout]) -> Lock:
        written = {sandbox_paths.MANIFEST: self._manifest} | plan.contents
        return Lock(
            location=self._upstream.location,
            project=self._project,
            demand=self._demand.id,
            commit=self._snapshot.commit,
            version=__version__,
            options=self._options,
            sha256=self._package.sha256,
            tokens=self._package.tokens,
            selected=Selection.of(self._package),
            written={path: digest(data) for path, data in sorted(written.items())},
            checkouts=checkouts,
            views=self._views,
            given=plan.given,
            merged=plan.merged,
        )

    def _file_notes(self, lock: Lock) -> bytes | None:
        if not lock.options.hooks or not lock.given:
            return None
        in_every_package = set.intersection(*(set(lock.held_by(host)) for host in lock.given))
        return file_hook.encode(
            file_notes.table(self._revision, self._material.rules, lock.checkouts, in_every_package)
        )

    def _stage(self, root: Path, scratch: Path, lock: Lock, new_shelf: Future[Path] | None) -> Path | None:
        """The next `.knowledge/`, or None if the live one is already right."""
        files = {
            _IGNORE_FILE: _IGNORE_ALL,
            sandbox_paths.CONTEXT: self._package.text.encode(),
            sandbox_paths.MANIFEST: self._manifest,
            sandbox_paths.FILE_NOTES: self._file_notes(lock),
            sandbox_paths.CHECKS: self._checks(lock.checkouts),
            sandbox_paths.LOCK: lock.encoded(),
        }
        made = new_shelf.result() if new_shelf else None
        same_files = all(
            digest_file(root / path) == ("" if data is None else digest(data)) for path, data in files.items()
        )
        if same_files and shelf.is_current(root / sandbox_paths.SHELF, self._upstream):
            return None

        def change(staged: Path) -> None:
            shelf.update(staged / sandbox_paths.SHELF, root / sandbox_paths.SHELF, self._upstream, made)
            for path, data in files.items():
                if data is None:
                    (staged / path).unlink(missing_ok=True)
                else:
                    disk.write_atomically(staged / path, data)

        return staging.stage(root, scratch, change)


def _advice(root: Path, options: Options, clones: Sequence[str]) -> list[str]:
    if not options.hosts:
        return []
    run = shlex.join(["orchestrator", "sandbox", "run", str(root)]) + " --host NAME" * (
        len(options.hosts) > 1
    )
    advice = [
        f"Start the host in {root}, or headless with `{run}`.",
        "A host's own --worktree has no package: make one with `git worktree add`, and provision that.",
    ]
    if clones:
        folders = ", ".join(f"{name}/" for name in clones)
        advice.append(f"A host that is started in {folders} may miss the package: provision that folder.")
    return advice


def _name_the_owner(root: Path) -> None:
    for path in (root, root / sandbox_paths.FOLDER):
        if path.exists() and path.stat().st_uid != os.geteuid():
            raise NotOurs(path) from None


def _check_root(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise BadInput(f"{root} is a file. Name a new folder, or a checkout of the code.")
    if (root / CONFIG_PATH).exists() or f"/{sandbox_paths.SHELF}/" in f"{root}/":
        raise BadInput(f"{root} holds knowledge, not code. Name a new folder, or a checkout of the code.")
    for path in (root / sandbox_paths.FOLDER, root / sandbox_paths.SHELF, root / sandbox_paths.STAGING):
        if path.is_symlink() or path.is_mount() or path.is_file():
            raise Conflict(
                f"{path} is a link, a mount point or a file, and must be a plain folder. Move it away."
            )
