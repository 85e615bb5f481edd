//! Why a plan ends before its source does.

/// The longest top-level statement that is planned, in bytes.
pub(crate) const MAX_STATEMENT: usize = 256 << 10;
/// The deepest nesting of statements and expressions that is planned.
pub(crate) const MAX_NESTING: usize = 100;

/// Why planning stopped before the end of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("its syntax is wrong, or newer than the planner's parser (Python 3.11)")]
    Syntax,
    #[error("it is not UTF-8, or its coding line names another encoding")]
    Encoding,
    #[error("it is longer than {} KiB", MAX_STATEMENT >> 10)]
    TooLong,
    #[error("it nests more than {} levels deep", MAX_NESTING)]
    TooDeep,
    #[error("the plan has reached its size limit")]
    PlanFull,
    #[error("the plan failed verification: {0}")]
    Unverified(Defect),
}

/// What the verifier found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Defect {
    #[error("a value is used before it is defined")]
    Undefined,
    #[error("a chain of values is too long")]
    TooDeep,
    #[error("a call depends on its own result, or a later one")]
    Undominated,
    #[error("a call names no tool")]
    NoSuchTool,
    #[error("a call has no line of the source")]
    NoLine,
    #[error("a call starts early against its contract")]
    Forbidden,
    #[error("a call is guessed without a budgeted contract")]
    Unbudgeted,
    #[error("an early call's arguments do not fit its tool")]
    Unbindable,
    #[error("a call that may repeat is not marked as such")]
    UnmarkedRepeat,
    #[error("a result is collected late although its call may fail")]
    NotTotal,
    #[error("a result is collected after a use of it, or after another call")]
    SunkTooFar,
}
