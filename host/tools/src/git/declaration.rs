//! What a model is told about each Git tool.

use serde_json::{Value as Json, json};

use super::Verb;
use crate::common::{Declaration, record};

pub(super) const LOG_LIMIT: usize = 20;

/// Each tool's name, its work, and whether it is pinned to a commit id. `list` is last, because in a stub it hides
/// the type `list` from the methods after it.
pub(super) const TOOLS: [(&str, Verb, bool); 14] = [
    ("read", Verb::Read, false),
    ("read_bytes", Verb::ReadBytes, false),
    ("log", Verb::Log, false),
    ("show", Verb::Show, false),
    ("diff", Verb::Diff, false),
    ("resolve", Verb::Resolve, false),
    ("branches", Verb::Branches, false),
    ("tags", Verb::Tags, false),
    ("read_at", Verb::Read, true),
    ("read_bytes_at", Verb::ReadBytes, true),
    ("show_at", Verb::Show, true),
    ("diff_at", Verb::Diff, true),
    ("list_at", Verb::List, true),
    ("list", Verb::List, false),
];

pub(super) fn of(verb: Verb, pinned: bool) -> Declaration {
    let string = json!({"type": "string"});
    let rev = json!({
        "type": "string",
        "default": "HEAD",
        "description": "A branch, tag or commit id, with any ~N or ^N after it.",
    });
    let within = json!({"type": "string", "default": "", "description": "Only this file or directory."});
    let patch = json!({"type": "boolean", "default": true, "description": "False leaves each patch as None."});
    let commit_ids = json!({"type": "object", "additionalProperties": string});
    let (doc, required, params, returns) = match verb {
        Verb::Read => (
            "Read a committed text file, by its path from the top. Line endings become \"\\n\".",
            1,
            json!({"path": string, "rev": rev}),
            string.clone(),
        ),
        Verb::ReadBytes => {
            ("Read a committed file's exact bytes.", 1, json!({"path": string, "rev": rev}), json!({"type": "bytes"}))
        }
        Verb::List => (
            "List a committed directory, sorted by path. The default is the top.",
            0,
            json!({
                "path": {"type": "string", "default": ""},
                "rev": rev,
                "recursive": {"type": "boolean", "default": false},
            }),
            json!({"type": "array", "items": entry()}),
        ),
        Verb::Show => (
            "Get one commit, with what it changed from its first parent.",
            0,
            json!({"rev": rev, "path": within, "patch": patch}),
            record("CommitWithChanges", commit(Some(changes()))),
        ),
        Verb::Diff => (
            "List the files that differ between two revisions. A rename is a deletion and an addition.",
            1,
            json!({"old": string, "new": rev, "path": within, "patch": patch}),
            changes(),
        ),
        Verb::Log => (
            "List commits, newest first. rev may also be a range, such as \"v1.0..main\".",
            0,
            json!({
                "rev": rev,
                "path": within,
                "limit": {"type": "integer", "minimum": 0, "maximum": 1_000_000, "default": LOG_LIMIT},
            }),
            json!({"type": "array", "items": record("Commit", commit(None))}),
        ),
        Verb::Resolve => ("Get a revision's full commit id.", 0, json!({"rev": rev}), string.clone()),
        Verb::Branches => ("Get each branch's commit id, by name, remote ones too.", 0, json!({}), commit_ids),
        Verb::Tags => ("Get each tag's commit id, by name.", 0, json!({}), commit_ids),
    };
    let declaration = Declaration { doc: doc.into(), params, required, returns };
    if pinned { pin(declaration, verb) } else { declaration }
}

/// Puts commit ids first, in place of the revisions.
fn pin(declaration: Declaration, verb: Verb) -> Declaration {
    let ids: &[&str] = if verb == Verb::Diff { &["old", "new"] } else { &["commit"] };
    let id = json!({"type": "string", "description": "A full commit id, as log and resolve give."});
    let others = declaration.params.as_object().into_iter().flatten();
    let others = others.filter(|(name, _)| *name != "rev" && !ids.contains(&name.as_str()));
    let params = ids.iter().map(|name| (*name, id.clone())).chain(others.map(|(name, it)| (name.as_str(), it.clone())));
    Declaration { params: params.collect(), required: declaration.required + 1, ..declaration }
}

fn entry() -> Json {
    let fields = json!({
        "name": {"type": "string"},
        "path": {"type": "string"},
        "kind": {"enum": ["file", "directory", "symlink", "submodule"]},
        "size": {"type": "integer"},
    });
    record("TreeEntry", fields)
}

fn commit(changes: Option<Json>) -> Json {
    let mut fields = json!({
        "id": {"type": "string"},
        "parents": {"type": "array", "items": {"type": "string"}},
        "author": {"type": "string"},
        "email": {"type": "string"},
        "date": {"type": "string", "description": "The author's, in ISO 8601."},
        "subject": {"type": "string"},
        "message": {"type": "string"},
    });
    if let Some(changes) = changes {
        fields["changes"] = changes;
    }
    fields
}

fn changes() -> Json {
    let fields = json!({
        "path": {"type": "string"},
        "change": {"enum": ["added", "modified", "deleted"]},
        "additions": {"type": "integer"},
        "deletions": {"type": "integer"},
        "patch": {"type": ["string", "null"], "description": "Unified diff hunks; None for a binary or huge file."},
    });
    json!({"type": "array", "items": record("FileChange", fields)})
}
