"""The engine that a side runs on, and how to reach it. No secret is ever written here."""

import os
import re
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, ValidationError, field_validator, model_validator

from harness.config.source import SourceSettings
from harness.config.values import Settings
from harness.model.problems import CannotRun, did_you_mean

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_OPTION = re.compile(r"(?i)pass(word|code|phrase)|secret|token$|pwd|private_key$|google_credentials")
# Snowflake's switches, whose names look like those of secrets.
_SWITCH = re.compile(
    r"passcode_in_password|client_request_mfa_token|consent_cache_id_token|.*_use_outbound_token"
)


class Side(Settings):
    type: str = "embedded"
    default_catalog: str = ""
    default_schema: str = ""


class Embedded(Side):
    settings: SourceSettings = SourceSettings()


class Live(Side):
    settings: dict[str, str] = {}  # session settings, by the engine's own names
    options: dict[str, str] = {}  # passed to the client library; `${NAME}` is an environment variable
    scratch_catalog: str = ""
    keep_scratch: bool = False
    timeout_seconds: int = Field(default=3600, ge=1)
    copy_limit_gb: float = Field(default=10, ge=0)
    copy_inputs: bool = False  # on the target: use the source's inputs in place of its own
    matillion_user: str = ""  # on the source: whose session settings and query history to read

    @field_validator("options")
    @classmethod
    def _without_secrets(cls, options: dict[str, str]) -> dict[str, str]:
        for name, value in options.items():
            if _is_secret(name) and not _VARIABLE.fullmatch(value):
                raise ValueError(
                    f"'{name}' is a secret. Put it in an environment variable, and write ${{NAME}} here"
                )
        return options

    def client_options(self) -> dict[str, Any]:
        return {name: _typed(name, expand(value)) for name, value in self.options.items()}


class Snowflake(Live):
    connection: str = ""


class Redshift(Live):
    host: str = ""
    port: int = 5439
    database: str
    user: str = ""
    cluster: str = ""  # signs in with IAM
    workgroup: str = ""  # likewise, for Redshift Serverless
    profile: str = ""
    region: str = ""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not (self.host or self.cluster or self.workgroup):
            raise ValueError("give its `host`, `cluster` or `workgroup`")
        return self


class Databricks(Live):
    profile: str = ""
    warehouse_id: str
    jobs: Literal["when-needed", "always"] = "when-needed"
    cluster_id: str = ""  # for a job's Python tasks, which are otherwise serverless

    def takes_job(self, runs_python: bool) -> bool:
        """Whether a conversion is submitted as a job. A SQL warehouse cannot run Python."""
        return runs_python or self.jobs == "always"


class Spark(Live):
    url: str

    @field_validator("url")
    @classmethod
    def _without_a_token(cls, url: str) -> str:
        if re.search(r"token=(?!\$\{)", url, re.IGNORECASE):
            raise ValueError("put the token in an environment variable, and write token=${NAME} here")
        return url


def expand(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise CannotRun(f"the connection needs the environment variable {found[1]}, which is not set")
        return os.environ[found[1]]

    return _VARIABLE.sub(value, text)


def _is_secret(option: str) -> bool:
    return bool(_SECRET_OPTION.search(option)) and not _SWITCH.fullmatch(option)


def _typed(name: str, text: str) -> str | int | bool:
    if name.endswith(("port", "timeout", "seconds", "threads", "count")) and text.isdecimal():
        return int(text)
    return text if _is_secret(name) else {"true": True, "false": False}.get(text.lower(), text)


def _one_of(*engines: type[Side]) -> PlainValidator:
    by_type = {engine.__name__.lower(): engine for engine in engines}

    def validate(given: Any) -> Side:
        if isinstance(given, Side):
            return given
        if not isinstance(given, dict):
            return Embedded.model_validate(given)
        name = str(given.get("type", "embedded")).lower()
        if name not in by_type:
            hint = did_you_mean(name, by_type) or f" It may be {', '.join(by_type)}."
            raise _error_at(f"there is no engine '{name}' for this side.{hint}", "type")
        _refuse_unknown(given, list(by_type[name].model_fields))
        if name == "embedded" and isinstance(given.get("settings"), dict):
            _refuse_unknown(given["settings"], list(vars(SourceSettings())), "settings")
        return by_type[name].model_validate(given | {"type": name})

    return PlainValidator(validate, json_schema_input_type=reduce(or_, engines))


def _refuse_unknown(given: dict[str, Any], known: list[str], *under: str) -> None:
    for key in given:
        if key not in known:
            hint = did_you_mean(str(key), known) or f" The keys here are {', '.join(known)}."
            raise _error_at(f"this engine has no such setting.{hint}", *under, key)


def _error_at(message: str, *keys: str) -> ValidationError:
    details: Any = {"type": "value_error", "loc": keys, "input": None, "ctx": {"error": message}}
    return ValidationError.from_exception_data("Side", [details])


Source = Annotated[Side, _one_of(Embedded, Snowflake, Redshift, Databricks)]
Target = Annotated[Side, _one_of(Embedded, Databricks, Spark)]
