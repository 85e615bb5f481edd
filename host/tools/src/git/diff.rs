//! Compares two commits by their stored bytes, so that no attribute, driver or setting changes the answer.

use std::collections::BTreeMap;
use std::io::{self, Write};

use gix::Commit;
use gix::diff::blob::unified_diff::{ConsumeHunk, ContextSize, DiffLineKind, HunkHeader};
use gix::diff::blob::{Algorithm, InternedInput, UnifiedDiff, diff_with_slider_heuristics};
use gix::objs::tree::EntryKind;
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::damaged;
use super::tree::{self, Item};
use crate::common::{ENTRY_BYTES, Progress};

/// A larger file is treated as binary.
const MAX_COMPARED: u64 = 8 << 20;
/// Like Git, this takes a file for binary if it has a NUL among this many first bytes.
const SNIFFED: usize = 8000;

pub(super) fn between(
    old: Option<&Commit<'_>>,
    new: &Commit<'_>,
    path: &str,
    patches: bool,
    progress: &mut Progress,
) -> Result<Value, Failure> {
    let (repo, path) = (new.repo(), tree::tidy(path)?);
    let sides = [old.map(|old| tree::find(old, &path)).transpose()?.flatten(), tree::find(new, &path)?];
    let (mut pending, mut found) = (vec![(path, sides)], Vec::new());
    while let Some((path, sides)) = pending.pop() {
        progress.add(0)?;
        let mut names = BTreeMap::<_, [Option<Item>; 2]>::new();
        for (side, item) in sides.into_iter().enumerate() {
            for (name, child) in tree::children(repo, item)? {
                names.entry(name).or_default()[side] = Some(child);
            }
        }
        for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
            pending.push((tree::join(&path, &name)?, sides));
        }
        let [old, new] = sides.map(|item| item.filter(|item| item.kind != EntryKind::Tree));
        if old != new {
            let change = describe(repo, &path, [old, new], patches, progress)?;
            found.push((path, change));
        }
    }
    found.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(found.into_iter().map(|(_, change)| change).collect())
}

fn describe(
    repo: &gix::Repository,
    path: &str,
    [old, new]: [Option<Item>; 2],
    patches: bool,
    progress: &mut Progress,
) -> Result<Value, Failure> {
    let change = match (old, new) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    };
    let (mut additions, mut deletions, mut patch) = (0, 0, None);
    if let (Some(old), Some(new)) = (text(repo, old)?, text(repo, new)?) {
        let input = InternedInput::new(&old[..], &new[..]);
        let diff = diff_with_slider_heuristics(Algorithm::Myers, &input);
        (additions, deletions) = (diff.count_additions(), diff.count_removals());
        let hunks = UnifiedDiff::new(&diff, &input, Hunks::default(), ContextSize::default());
        patch = patches.then(|| hunks.consume()).transpose().map_err(damaged)?;
    }
    progress.add((ENTRY_BYTES + path.len() + patch.as_ref().map_or(0, String::len)) as u64)?;
    Ok(Value::dict([
        ("path", path.into()),
        ("change", change.into()),
        ("additions", i64::from(additions).into()),
        ("deletions", i64::from(deletions).into()),
        ("patch", patch.map_or(Value::None, Value::Str)),
    ]))
}

/// The bytes to compare line by line, unless the item is binary.
fn text(repo: &gix::Repository, item: Option<Item>) -> Result<Option<Vec<u8>>, Failure> {
    let data = match item {
        None => Vec::new(),
        Some(Item { kind: EntryKind::Commit, id }) => format!("Subproject commit {id}\n").into_bytes(),
        Some(item) if tree::size(repo, item)? > MAX_COMPARED => return Ok(None),
        Some(item) => repo.find_blob(item.id).map_err(damaged)?.take_data(),
    };
    Ok(Some(data).filter(|data| !data.iter().take(SNIFFED).any(|byte| *byte == 0)))
}

/// Writes hunks that `git apply` accepts, which the library's own writer does not for an empty side or a last line.
#[derive(Default)]
struct Hunks(Vec<u8>);

impl ConsumeHunk for Hunks {
    type Out = String;

    fn consume_hunk(&mut self, header: HunkHeader, lines: &[(DiffLineKind, &[u8])]) -> io::Result<()> {
        let range = |start: u32, len| match len {
            0 => format!("{},0", start.saturating_sub(1)),
            1 => start.to_string(),
            _ => format!("{start},{len}"),
        };
        let old = range(header.before_hunk_start, header.before_hunk_len);
        writeln!(self.0, "@@ -{old} +{} @@", range(header.after_hunk_start, header.after_hunk_len))?;
        for (kind, line) in lines {
            self.0.push(match kind {
                DiffLineKind::Context => b' ',
                DiffLineKind::Add => b'+',
                DiffLineKind::Remove => b'-',
            });
            self.0.extend(*line);
            if !line.ends_with(b"\n") {
                self.0.extend(b"\n\\ No newline at end of file\n");
            }
        }
        Ok(())
    }

    fn finish(self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}
