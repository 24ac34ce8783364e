"""A registered source: where its branch stands now, and a place on this machine to read its commits."""

import re
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from orchestrator.base.errors import BadInput, NotFound, OrchestratorError
from orchestrator.base.patterns import regex
from orchestrator.base.urls import same_repository
from orchestrator.index.source import Source
from orchestrator.store import disk, git
from orchestrator.store.cache import place
from orchestrator.text.redaction import without_credentials

#: How many commits are fetched at first, and how many when those do not reach far enough back.
SHALLOW, DEEP = 50, 4000
#: The depth that means the whole history to Git.
WHOLE = 2**31 - 1

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_FULL_ID = regex(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ACCESS_SETTINGS = r"^(http|credential|url)\.|^core\.sshcommand$"
_TOKEN_SETTING = regex(r"\.(extraheader|helper)$")


class LocalOrigin:
    """A repository at a path, which is read where it is."""

    def __init__(self, location: str) -> None:
        self.location = location

    @cached_property
    def _source(self) -> Source:
        path = Path(self.location).expanduser()
        if not (path / ".git").exists() and not (path / "HEAD").is_file():
            problem = "is not the top folder of a Git repository" if path.exists() else "does not exist"
            raise NotFound(f"The source {path} {problem}. Check the path.")
        return Source.at(path)

    def tip(self, branch: str) -> str | None:
        return self._source.branch_tip(branch)

    def branches(self) -> list[str]:
        refs = self._source.ask("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin")
        return sorted(set(re.findall(r"(?m)^refs/(?:heads|remotes/origin)/(.+)$", refs or "")))

    def default_branch(self) -> str | None:
        """What `origin` calls its default, or a usual name: a checkout's HEAD is where its user works."""
        heads = (self._source.ask("symbolic-ref", "-q", ref) for ref in ("refs/remotes/origin/HEAD", "HEAD"))
        theirs, own = (re.sub(r"^refs/(heads|remotes/origin)/", "", head or "") for head in heads)
        is_default = own in _USUAL_BRANCHES or self._source.ask("rev-parse", "--is-bare-repository") == "true"
        names = [theirs, own if is_default else "", *_USUAL_BRANCHES, own]
        listed = self._source.ask("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "refs/heads")
        return next((name for name in (*names, listed) if name and self.tip(name)), None)

    def current(self, revision: str) -> str:
        return revision

    def fetch(self, branch: str, revision: str, depth: int) -> Source:
        return self._source


class RemoteOrigin:
    """A repository at a URL, which is fetched into the cache with the access that `checkout` has to it."""

    def __init__(self, location: str, checkout: Source | None) -> None:
        self.location = location
        self._checkout = checkout

    def tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        tip, cache = self._refs(ref).get(ref), place("sources", self.location)
        # The caller may need no objects, and the cache would then keep what a force push has purged.
        if tip and (cache / "HEAD").exists() and Source(cache).resolve(ref) not in (None, tip):
            with suppress(OrchestratorError):
                self.fetch(branch, tip, SHALLOW)
        return tip

    def branches(self) -> list[str]:
        return [ref.removeprefix("refs/heads/") for ref in self._refs("refs/heads/*")]

    def default_branch(self) -> str | None:
        refs = self._refs("HEAD", "refs/heads/*")
        names = (refs.get("ref: HEAD", ""), "refs/heads/main", "refs/heads/master", *sorted(refs))
        found = (name for name in names if name.startswith("refs/heads/") and name in refs)
        return next(found, "").removeprefix("refs/heads/") or None

    def current(self, revision: str) -> str:
        """The commit of a tag or a branch, which may have moved since it was cached, or else `revision`."""
        names = (f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}")
        refs = self._refs(*names)
        return next((refs[name] for name in names if name in refs), revision)

    def fetch(self, branch: str, revision: str, depth: int) -> Source:
        """The cache, with `depth` commits of the branch, and with `revision` if the server has it."""
        cache = place("sources", self.location)
        with disk.locked(cache.with_suffix(".lock")):
            try:
                self._fill(cache, branch, revision, depth)
            except git.GitFailed as failure:
                if failure.is_remote_fault:
                    raise failure.about(self.location) from None
                # The cache is damaged, or holds commits that were taken out of the history.
                shutil.rmtree(cache, ignore_errors=True)
                try:
                    self._fill(cache, branch, revision, depth)
                except git.GitFailed as again:
                    raise again.about(self.location) from None
        return Source(cache)

    def _fill(self, cache: Path, branch: str, revision: str, depth: int) -> None:
        if not (cache / "HEAD").exists():
            shutil.rmtree(cache, ignore_errors=True)
            sha256 = len(self.tip(branch) or "") == 64
            formats = git.PLAIN_FORMAT | ({"GIT_DEFAULT_HASH": "sha256"} if sha256 else {})
            git.run("init", "--bare", "--template=", str(cache), env=formats)
        source = Source(cache)
        ref = f"refs/heads/{branch}"
        # A fetch with `--depth` can also shorten the history, under another process that is reading it.
        deepen = not source.resolve(ref) or (depth >= DEEP and bool(source.boundary))
        self._fetch(cache, f"{ref}:{ref}", depth if deepen else None)
        source.git("symbolic-ref", "HEAD", ref)
        if not source.resolve(revision) and depth < DEEP:
            self._fetch(cache, f"{ref}:{ref}", DEEP)
        if not source.resolve(revision):
            self._fetch_other(cache, revision, depth)
        if commit := source.resolve(revision):
            # Fails where a damaged cache has lost part of the commit.
            source.git("rev-list", "--objects", "--quiet", "--no-walk", commit)

    def _fetch_other(self, cache: Path, revision: str, depth: int) -> None:
        """A commit outside the branch's recent history: by its id, or as a tag or another branch."""
        if _FULL_ID.fullmatch(revision):
            wanted = [revision]
        else:
            named = self._refs("refs/tags/*", "refs/heads/*")
            wanted = [f"+{ref}:{ref}" for ref in named if ref.split("/", 2)[-1] == revision]
        for refspec in wanted:
            with suppress(git.GitFailed):
                self._fetch(cache, refspec, depth)

    def _fetch(self, cache: Path, refspec: str, depth: int | None) -> None:
        options = ["--progress", "--no-tags", *([f"--depth={depth}"] if depth else [])]
        settings = [f"--git-dir={cache}", "-c", "fetch.unpackLimit=50"]
        git.transfer(*settings, "fetch", *options, "--", self.location, refspec, env=self._access)

    def _refs(self, *patterns: str) -> dict[str, str]:
        """Ids by ref, and under "ref: HEAD" the branch that HEAD names."""
        try:
            listed = git.transfer("ls-remote", "--symref", "--", self.location, *patterns, env=self._access)
        except git.GitFailed as failure:
            raise failure.about(self.location) from None
        rows = re.findall(r"^(ref: )?(\S+)\t(\S+)$", listed.decode(errors="replace"), re.MULTILINE)
        return {symbolic + ref: target for symbolic, target, ref in rows}

    @cached_property
    def _access(self) -> dict[str, str]:
        """The checkout's Git access settings, which hold a CI job's token, as environment variables.

        As arguments, they would show in `ps`.
        """
        if self._checkout is None:
            return {}
        listed = self._checkout.ask("config", "-z", "--local", "--includes", "--get-regexp", _ACCESS_SETTINGS)
        settings = [entry.partition("\n")[::2] for entry in (listed or "").split("\0") if entry]
        url = self._checkout.ask("config", "remote.origin.url") or ""
        has_token = url != without_credentials(url) or any(_TOKEN_SETTING.search(key) for key, _ in settings)
        if has_token and url.startswith(("http://", "https://")) and same_repository(url, self.location):
            # The token works only at the address that the job used, however the source is registered.
            settings.append((f"url.{url}.insteadOf", self.location))
        first = int(git.environment().get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings, first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env


Origin = LocalOrigin | RemoteOrigin


def open_origin(location: str, checkout: Source | None = None) -> Origin:
    return RemoteOrigin(location, checkout) if git.is_url(location) else LocalOrigin(location)


def remotes_of(checkout: Path) -> list[str]:
    """The addresses of a checkout's remotes, with those of `origin` first."""
    return [url for urls in Source.at(checkout).remotes(checkout).values() for url in urls]


def address_for(knowledge: str, location: str) -> str:
    """The address under which `knowledge` should know the repository at `location`.

    Knowledge at a URL is read on other machines, so there a clone stands for its remote, if that is a URL.
    """
    if git.is_url(location):
        return location
    path = Path(location).expanduser().resolve()
    remotes = remotes_of(path) if git.is_url(knowledge) and (path / ".git").exists() else []
    # An alias of `insteadOf`, such as `gh:acme/shop`, means nothing on other machines.
    urls = sorted(filter(git.is_url, remotes[:2]), key=lambda url: "://" not in url and "@" not in url)
    return next(iter(urls), str(path))


def default_branch(origin: Origin) -> str:
    branch = origin.default_branch()
    if branch is None:
        shown = without_credentials(origin.location)
        raise BadInput(f"The source {shown} is empty: it has no branch with a commit. Commit to it first.")
    return branch


def open_source(
    location: str, branch: str | None = None, checkout: Source | None = None
) -> tuple[Source, str]:
    """A path or URL, readable on this machine, and the tip of `branch` or of its default branch."""
    origin = open_origin(location, checkout)
    branch = branch or default_branch(origin)
    commit = require_tip(origin, branch)
    return origin.fetch(branch, commit, DEEP), commit


def require_tip(origin: Origin, branch: str) -> str:
    commit = origin.tip(branch)
    if commit is None:
        shown = without_credentials(origin.location)
        raise NotFound(f"{shown} has no branch '{branch}'. Its default branch is '{default_branch(origin)}'.")
    return commit
