"""What all the sandboxes of one repository may see and reach."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sequant.config.settings import SandboxSettings
from sequant.git.repository import Repository
from sequant.sandbox.access import Relay
from sequant.sandbox.backend import Backend, Mount
from sequant.sandbox.hosts import Host
from sequant.sandbox.mounts import Layout
from sequant.sandbox.registries import registry_hosts, registry_settings
from sequant.sandbox.toolchains import (
    LIBRARIES,
    installation_of,
    roots_own_files,
    system_folders,
    toolchain_paths,
)


@dataclass(frozen=True, kw_only=True)
class Policy:
    repository: Repository
    origin: Repository | None = None
    """The user's own, where `repository` is a copy of a part of its history."""
    settings: SandboxSettings
    home: Path = field(default_factory=Path.home)
    hidden: Sequence[Path] = ()
    """Folders that stay out of sight, beside the checkout, even where they lie in one that is shown."""
    given: Sequence[Mapping[str, str]] = ()
    """The variables that settings and detection give, which may name more toolchains and registries."""
    passed: Collection[str] = ()
    """The inherited credentials that may enter."""
    forge_tokens: Collection[str] = ()
    """The variables that never do."""
    relay: Relay | None = None
    spare: list[Backend] = field(default_factory=list)
    """One that was opened to see whether it works, for the first sandbox to take."""

    @cached_property
    def shown(self) -> list[Mount]:
        """Read-only: the system and the toolchains."""
        root = self._own.path
        environments = [os.environ, *({**os.environ, **it} for it in self.given if it)]
        toolchains = set().union(*(toolchain_paths(env, root) for env in environments))
        return Layout(map(Mount.read, [*system_folders(), *sorted(toolchains)])).mounts

    @cached_property
    def shown_to_git(self) -> list[Mount]:
        """The part of that which git itself needs."""
        git = Path(shutil.which("git") or "git")
        return list(
            map(Mount.read, [*system_folders(LIBRARIES), *installation_of(git, self.repository.path)])
        )

    @cached_property
    def hidden_folders(self) -> list[Path]:
        return [
            self._own.path,
            self._own.common_dir,
            *self.hidden,
            *filter(Path.is_dir, self._roots),
        ]

    @cached_property
    def hidden_files(self) -> list[Path]:
        return [path for path in self._roots if not path.is_dir()]

    @cached_property
    def granted(self) -> list[Mount]:
        """What `sandbox.read` and `sandbox.write` name, as far as it exists."""
        read, write = (map(self.path_of, paths) for paths in (self.settings.read, self.settings.write))
        return [it for it in (*map(Mount.read, read), *map(Mount.write, write)) if it.target.exists()]

    @cached_property
    def hosts(self) -> list[Host]:
        variables = {name: value for env in (os.environ, *self.given) for name, value in env.items()}
        return [*registry_hosts(self._own.path, variables), *map(Host.parse, self.settings.allow_hosts)]

    @cached_property
    def files(self) -> dict[Path, str]:
        return registry_settings()

    def path_of(self, text: str) -> Path:
        """Of an entry of the settings, which may start from the checkout or from `~`."""
        return Path(os.path.normpath(self._own.path / os.path.expanduser(text)))

    @property
    def modules(self) -> Path:
        return self._own.common_dir / "modules"

    @property
    def _own(self) -> Repository:
        return self.origin or self.repository

    @cached_property
    def _roots(self) -> list[Path]:
        return roots_own_files()
