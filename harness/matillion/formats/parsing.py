"""A file's bytes as JSON or YAML."""

import json
import re
from typing import Any, ClassVar

import orjson
import ryaml
import yaml

from harness.matillion.formats.guide import with_matillion_variables
from harness.model.problems import Location, Problem

MAX_DEPTH = 200
_PLAINLY_DATA = 5_000_000  # characters, with no job among them
ONLY_EXPORTS = (".transformation", ".orchestration", ".melt", ".tran.yaml", ".orch.yaml")
YAML = (".yaml", ".yml")

_HAS_PIPELINE = re.compile(r"^[\"']?pipeline[\"']?:", re.MULTILINE)
_HAS_TYPE = re.compile(r"^[\"']?type[\"']?:", re.MULTILINE)  # as Matillion's own do, and the guide's do not
_DEEP_BRACKETS = re.compile(rf"[\[{{](?:[\s\w:\"']*+[\[{{]){{{MAX_DEPTH}}}")
_TOO_DEEP = f"The YAML is nested more than {MAX_DEPTH} deep, or its aliases repeat without end."


class _TextLoader(yaml.CSafeLoader):
    """Keeps scalars as they were typed: `NO`, `007` and `1.10` are text to Matillion."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


def parse_file(data: bytes, file: str) -> Any:
    name = file.lower()
    try:
        text = data.decode(json.detect_encoding(data))
        if name.endswith(".json") and len(text) > _PLAINLY_DATA and '"components"' not in text:
            return None  # Parsed, it would take over ten times its size.
        if not name.endswith(YAML):
            return orjson.loads(text)
        # Other tools' YAML, which may be a template that does not parse, is none of our business.
        return _pipeline(text, file) if name.endswith(ONLY_EXPORTS) or _HAS_PIPELINE.search(text) else None
    except UnicodeDecodeError:
        cause, line = "The file is not Unicode text. Export it again, or save it as UTF-8.", None
    except orjson.JSONDecodeError as error:
        if "after document" in error.msg and name.endswith(".json") and '"components"' not in text:
            return None  # rows of data, one on each line
        cause, line = f"This is not valid JSON: {error.msg} (column {error.colno}).", error.lineno
    except (ValueError, yaml.YAMLError) as error:
        place = re.search(r"line (\d+),? column \d+:? ?", str(error))
        detail = str(error)[place.end() if place else 0 :].partition("\n")[0]
        cause, line = f"This is not valid YAML: {detail}.", int(place[1]) if place else None
    raise Problem(cause, Location(file, line))


def _pipeline(text: str, file: str) -> Any:
    """Matillion quotes every value. The fast parser would make a number or date of a bare one."""
    if _DEEP_BRACKETS.search(text):
        raise Problem(_TOO_DEEP, Location(file))
    if "{{" in text and not _HAS_TYPE.search(text):  # to YAML, a value that starts with {{ is a map
        text = with_matillion_variables(text)
    content = ryaml.loads(text)
    level = [content.get("pipeline") if isinstance(content, dict) else None]
    budget, all_text = 100 * len(text), True
    for _ in range(MAX_DEPTH):
        inner: list[Any] = []
        for node in level:
            if type(node) is str or node is None:
                continue
            if type(node) is list:
                inner += node
            elif type(node) is dict:
                inner += node
                inner += (node | {"skipped": None} if "skipped" in node else node).values()
            else:
                all_text = False
            if len(inner) > budget:
                raise Problem(_TOO_DEEP, Location(file))
        if not inner:
            return content if all_text else yaml.load(text, _TextLoader)
        level, budget = inner, budget - len(inner)
    raise Problem(_TOO_DEEP, Location(file))
