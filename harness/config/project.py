"""A project's configs/ folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from harness.config.reading import Keys, line_of, read
from harness.config.settings import Environment, PipelineSettings, ProjectSettings
from harness.model.problems import Location, Problem, did_you_mean, shown

_SUFFIXES = (".yaml", ".yml")


def find_root(start: Path) -> Path | None:
    """The nearest folder, from `start` upward, that holds configs/."""
    return next((folder for folder in (start, *start.parents) if (folder / "configs").is_dir()), None)


@dataclass(frozen=True)
class Configuration:
    """Files are read when first needed, so that a broken one stops only the pipelines that use it."""

    root: Path
    environment_name: str = ""

    @cached_property
    def file(self) -> Path:
        candidates = [self.root / "configs" / f"harness{suffix}" for suffix in _SUFFIXES]
        return next((path for path in candidates if path.exists()), candidates[0])

    @cached_property
    def settings(self) -> ProjectSettings:
        return read(self.file, ProjectSettings, shown(self.file))

    @cached_property
    def environment(self) -> Environment:
        """The chosen environment, laid over the project's own settings."""
        project, name = self.settings, self.environment_name
        if not name or not project.environments:
            return project
        if name not in project.environments:
            hint = did_you_mean(name, project.environments) or f" It has {', '.join(project.environments)}."
            raise Problem(f"there is no environment '{name}'.{hint}", self.at(self.file, ["environments"]))
        chosen = project.environments[name]
        given = chosen.model_fields_set
        return Environment.model_construct(
            source=chosen.source if "source" in given else project.source,
            target=chosen.target if "target" in given else project.target,
            variables=project.variables | chosen.variables,
            data=chosen.data or project.data,
            snapshots=chosen.snapshots if "snapshots" in given else project.snapshots,
        )

    @cached_property
    def pipeline_files(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for path in sorted((self.root / "configs" / "pipelines").rglob("[!.]*")):
            if path.suffix.lower() in _SUFFIXES and files.setdefault(path.stem, path) != path:
                other = shown(files[path.stem])
                raise Problem(f"{other} also configures the pipeline '{path.stem}'", Location(shown(path)))
        return files

    def select(self, patterns: Sequence[str]) -> list[str]:
        """The pipelines that names or globs stand for; with none, all of them."""
        known = list(self.pipeline_files)
        at = Location(shown(self.root / "configs" / "pipelines"))
        if not known:
            raise Problem("no pipeline is configured. `harness init` writes the files", at)
        chosen: dict[str, None] = {}
        for pattern in patterns or ["*"]:
            matches = [name for name in known if name == pattern] or [
                name for name in known if fnmatchcase(name.casefold(), pattern.casefold())
            ]
            if not matches:
                hint = did_you_mean(pattern, known) or f" It has {', '.join(known[:10])}."
                raise Problem(f"there is no pipeline '{pattern}'.{hint}", at)
            chosen |= dict.fromkeys(matches)
        return list(chosen)

    def pipeline(self, name: str) -> PipelineSettings:
        if name not in self._pipelines:
            file = self.pipeline_files[name]
            self._pipelines[name] = read(file, PipelineSettings, shown(file))
        return self._pipelines[name]

    @cached_property
    def _pipelines(self) -> dict[str, PipelineSettings]:
        return {}

    def path(self, typed: str) -> Path:
        return self.root / Path(typed.replace("\\", "/")).expanduser()

    @staticmethod
    def at(file: Path, keys: Keys) -> Location:
        return Location(shown(file), line_of(file, keys))
