//! The places in a real folder that no program may change, because the Host or Git acts on what it finds there.

use cap_std::fs::Dir;

use crate::commit::JOURNAL;
use crate::path;

/// Whether `path`, a path within `folder` with no symlink on it, is or lies in such a place: a `.git`, a Git directory
/// of any other name, or a commit's journal.
pub fn is_guarded(folder: &Dir, path: &str) -> bool {
    let ends = path.match_indices('/').map(|(end, _)| end).chain([0, path.len()]);
    path::components(path).any(|name| is_spelled(name, ".git") || is_spelled(name, JOURNAL))
        || ends.into_iter().any(|end| is_git_directory(folder, &path[..end]))
}

/// Some file systems ignore case, and macOS's also these invisible characters.
fn is_spelled(name: &str, guarded: &str) -> bool {
    let is_seen = |letter: &char| !matches!(letter, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.chars().filter(is_seen).map(|letter| letter.to_ascii_lowercase()).eq(guarded.chars())
}

/// As Git tells one.
fn is_git_directory(folder: &Dir, at: &str) -> bool {
    let has = |name| folder.symlink_metadata(path::join(at, name)).is_ok();
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}
