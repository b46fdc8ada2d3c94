"""One YAML file as one typed value, or one message that names the line."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.model.problems import Location, Problem, did_you_mean

LARGEST_FILE = 5_000_000
_DEEPEST = 100
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")

Model = TypeVar("Model", bound=BaseModel)
Keys = Sequence[int | str]


class _AsTyped(yaml.SafeLoader):
    """Keeps `007`, `no` and `2026-03-01` as text. The settings' own types say what they mean."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise RecursionError
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read(path: Path, model: type[Model], shown_as: str) -> Model:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise Problem(f"the file is larger than {LARGEST_FILE:,} bytes", Location(shown_as))
        content = path.read_bytes()
        document = yaml.load(content, _AsTyped) or {}
        if _outgrows(document, 100 * len(content) + 1):
            raise Problem("the file's aliases repeat too often", Location(shown_as))
        return model.model_validate(_without_blanks(document, model))
    except OSError as error:
        raise Problem(f"the file cannot be read: {error.strerror}", Location(shown_as)) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Problem(f"this is not valid YAML: {error.problem}", Location(shown_as, line)) from None
    except yaml.YAMLError:
        raise Problem("this is not text in UTF-8 or UTF-16", Location(shown_as)) from None
    except RecursionError:
        raise Problem("the file is nested too deeply", Location(shown_as)) from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda found: not _is_unknown_key(found))
        raise Problem(_explain(first, model), Location(shown_as, line_of(path, first["loc"]))) from None


def _outgrows(document: object, most: int) -> bool:
    values = [document]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > most:
            return True
    return False


def _without_blanks(value: Any, holder: Any) -> Any:
    """A setting with nothing after it counts as left out. A table or variable that is so listed stays."""
    if isinstance(value, list) and get_origin(holder) in (tuple, list):
        return [_without_blanks(item, _type_at(holder, [0])) for item in value]
    if not isinstance(value, dict):
        return value
    if get_origin(holder) in (dict, Mapping):
        entry = _type_at(holder, [""])
        blank: object = {} if _fields(entry) else ""
        return {key: _without_blanks(blank if item is None else item, entry) for key, item in value.items()}
    return {
        key: _without_blanks(item, inner) if (inner := _type_at(holder, [key])) else item
        for key, item in value.items()
        if item is not None
    }


def line_of(path: Path, keys: Keys) -> int | None:
    """The line of the deepest of `keys` that the file has."""
    node, line = yaml.compose(path.read_bytes(), _AsTyped), None
    for key in keys:
        children: dict[str | int, tuple[yaml.Node, yaml.Node]] = {}
        if isinstance(node, yaml.MappingNode):
            children = {
                name.value: (name, value) for name, value in node.value if isinstance(name.value, str)
            }
        elif isinstance(node, yaml.SequenceNode):
            children = {i: (item, item) for i, item in enumerate(node.value)}
        if key in children:
            start, node = children[key]
            line = start.start_mark.line + 1
    return line


def _is_unknown_key(error: ErrorDetails) -> bool:
    return error["type"] in ("extra_forbidden", "unexpected_keyword_argument")


def _explain(error: ErrorDetails, model: type) -> str:
    keys = error["loc"]
    dotted = ".".join(key for key in keys if isinstance(key, str))
    if _is_unknown_key(error):
        known = list(_fields(_type_at(model, keys[:-1])))
        hint = did_you_mean(str(keys[-1]), known) or f" The keys here are {', '.join(known)}."
        return f"'{dotted}' is not a setting.{hint}"
    if error["type"] == "missing":
        return f"'{dotted}' is missing"
    if error["type"] == "value_error" and not dotted:
        return error["msg"].removeprefix("Value error, ")
    subject = f"'{dotted}'" if dotted else "the file"
    if error["type"] in ("model_type", "dict_type", "dataclass_type"):
        return f"{subject} must hold lines of the form `key: value`"
    return f"{subject}: {error['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}"


def _fields(holder: Any) -> dict[str, Any]:
    if isinstance(holder, type) and issubclass(holder, BaseModel):
        return {name: field.annotation for name, field in holder.model_fields.items()}
    return get_type_hints(holder) if dataclasses.is_dataclass(holder) else {}


def _type_at(holder: Any, keys: Keys) -> Any:
    for key in keys:
        holder = _fields(holder).get(str(key)) or (_item_type(holder) if get_origin(holder) else None)
        while type(None) in get_args(holder) or get_origin(holder) is Annotated:
            holder = get_args(holder)[0]
    return holder


def _item_type(collection: Any) -> Any:
    return [argument for argument in get_args(collection) if argument is not Ellipsis][-1]
