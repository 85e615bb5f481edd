"""The library's types. `PYSOLATE_BLESS=1 cargo test wheel::types` makes this file."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, TypedDict

from ._record import Record

Duration = str | float | timedelta
Plm = Literal["off", "static", "full"]


class Limits(TypedDict, total=False):
    timeout: Duration
    memory: int | str
    output: int | str
    disk: int | str
    files: int
    calls: int
    source: int | str
    arguments: int | str
    result: int | str
    speculative: int
    approval_timeout: Duration


class Keys(TypedDict, total=False):
    name: str
    description: str
    timeout: Duration
    effect: Literal["silent-read", "prepare-commit", "non-stageable"]
    temporal: Literal["immutable", "snapshot", "versioned", "leased", "current", "wallclock"]
    lease: Duration
    speculation: Literal["never", "same-path", "budgeted"]
    failure: Literal["retry", "stable", "validate"]
    authority: Literal["prepare", "linearize", "commit"]
    footprint: Iterable[str]
    total: bool
    share: Literal["none", "run", "tenant"]
    concurrency: int
    rate: str
    approval: bool
    final: bool


class Pending(Record):
    id: str
    kind: Literal["call", "approval"]
    tool: str
    args: Any
    line: int


class SentEffect(Record):
    tool: str
    args: Any
    line: int
    effect: Literal["done", "unknown"] | None


class ProgramError(Record):
    type: str
    message: str
    line: int | None


class LimitReached(Record):
    name: str
    message: str


class LogicalCall(Record):
    tool: str
    args: Any
    line: int
    served: Literal["adopted", "direct"]
    reason: Reason | None
    start_ms: float
    end_ms: float
    error: str | None
    effect: Literal["done", "unknown"] | None


class Reason(Record):
    kind: Literal[
        "off",
        "effect",
        "temporal",
        "never",
        "approval",
        "first",
        "unforeseen",
        "same-path",
        "write",
        "sleep",
        "lease",
        "changed",
        "failed",
        "revoked",
        "budget",
        "overload",
    ]
    message: str
    line: int | None


class PhysicalCall(Record):
    tool: str
    origin: Literal["stream", "plan", "scout", "demand"]
    fate: Literal["adopted", "direct", "unused", "cancelled", "failed", "stale", "revoked", "suspended"]
    kind: Literal["call", "check", "snapshot", "stage", "commit"]
    line: int
    start_ms: float
    end_ms: float


class PreparedObject(Record):
    path: str
    line: int
    state: Literal[
        "planned",
        "read_issued",
        "source_verified",
        "typed_staging",
        "sealed",
        "claimed",
        "orphaned",
        "cancelled",
        "rejected",
    ]
    reason: str | None
    bytes_copied: int
    schema: Schema | None
    blake3: str | None
    start_ms: float
    end_ms: float
    claim_ms: float | None


class Schema(Record):
    dtype: str
    shape: list[int]
    fortran_order: bool


class DatasetReport(Record):
    sharing: Literal["copy-on-write", "copy"]
    bytes_copied: int
    bytes_shared: int


class Change(Record):
    path: str
    change: Literal["created", "modified", "deleted"]
    kind: Literal["file", "directory", "symlink", "other"]
    bytes: int


class FileEntry(Record):
    path: str
    bytes: int


class ScoutReport(Record):
    passes: int
    hints: int
    stale: int
    cpu_ms: float
    stopped: str | None


class ResultFields:
    id: str
    status: Literal["ok", "error", "limit", "cancelled", "suspended"]
    exit_code: int
    stdout: str
    stderr: str
    outputs: list[dict[str, Any]]
    value: Any
    ended_by: str | None
    pending: list[Pending]
    interrupted: list[SentEffect]
    error: ProgramError | None
    limit: LimitReached | None
    elapsed_ms: float
    calls: list[LogicalCall]
    physical: list[PhysicalCall]
    objects: list[PreparedObject]
    dataset: DatasetReport | None
    changes: list[Change]
    committed: bool
    kept: bool
    files: list[FileEntry]
    scout: ScoutReport | None


RECORDS: dict[str, type[Record]] = {
    "pending": Pending,
    "interrupted": SentEffect,
    "error": ProgramError,
    "limit": LimitReached,
    "calls": LogicalCall,
    "physical": PhysicalCall,
    "objects": PreparedObject,
    "dataset": DatasetReport,
    "changes": Change,
    "files": FileEntry,
    "scout": ScoutReport,
}
