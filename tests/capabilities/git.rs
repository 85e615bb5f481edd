//! The Git tools, on repositories that `git` made and with `git` as the oracle.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::files::FLAGS;
use super::{WHY, example, served};
use crate::cli::support::{Folder, Running};

/// Runs `git` in the folder's `repo`, or else in the folder. Arguments are split at spaces.
fn git(folder: &Folder, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=Tëster", "-c", "user.email=tester@example.com", "-c", "init.defaultBranch=main"]);
    let dir = Some(folder.path("repo")).filter(|repo| repo.exists()).unwrap_or(folder.path(""));
    let output = command.args(arguments.split(' ')).current_dir(dir).output().expect("the tests need git");
    assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit(folder: &Folder, subject: &str) {
    git(folder, "add --all");
    git(folder, &format!("commit --message {subject} --message Why. --date 2024-03-01T12:00:00+02:00"));
}

/// `main` is first, second, third, and a merge of `topic`, which left at second. `v1` tags first.
fn history(init: &str) -> Folder {
    let folder = Folder::new();
    let lines: String = (1..=30).map(|n| format!("line {n}\n")).collect();
    folder.write("tools.toml", "[git.repo]\npath = 'repo'\n");
    folder.write("repo/a.txt", &lines).write("repo/src/lib.py", "one\n").write("repo/kind", "file\n");
    folder.write("repo/logo.bin", b"\x00\xff");
    git(&folder, init);
    commit(&folder, "first");
    git(&folder, "tag --annotate v1 --message v1");
    folder.write("repo/a.txt", lines.replace("line 2\n", "two\n").replace("line 30\n", "no newline"));
    fs::remove_file(folder.path("repo/kind")).unwrap();
    folder.write("repo/kind/inner", "nested\n").write("repo/logo.bin", b"\x00\xfe");
    symlink("../tools.toml", folder.path("repo/link")).unwrap();
    commit(&folder, "second");
    git(&folder, "switch --create topic");
    commit(folder.write("repo/src/new.py", "new\n"), "aside");
    git(&folder, "switch main");
    commit(folder.write("repo/src/lib.py", "two\n"), "third");
    git(&folder, "merge topic --message merged");
    folder.write("repo/a.txt", "not committed");
    folder
}

fn output(folder: &Folder, source: &str) -> String {
    let ended = folder.run(format!("{WHY}{source}"), FLAGS);
    assert_eq!((ended.code, &*ended.stderr), (0, ""));
    ended.stdout
}

#[test]
fn every_layout_reads_as_git_reads_it() {
    const REVS: &str = "HEAD main~1 HEAD^2 v1 topic^ refs/heads/topic main^^0~2 heads/main";
    let layouts = [
        ("init", "status", "repo"),
        ("init --object-format=sha256", "gc --aggressive", "repo/.git"),
        ("init", "clone --bare --no-local . ../bare.git", "bare.git"),
        ("init", "worktree add --detach ../linked main", "linked"),
    ];
    for (init, prepare, path) in layouts {
        let folder = history(init);
        git(&folder, prepare);
        folder.write("tools.toml", format!("[git.repo]\npath = '{path}'"));
        let revs = format!("{REVS} {}", git(&folder, "rev-parse --short=7 topic").trim());
        let program = format!(
            "for rev in {revs:?}.split(): print(repo.resolve(rev))
print(repo.read('a.txt') + repo.read('/src/lib.py', 'v1') + repo.read('link'))
print(*(entry['path'] for entry in repo.list(recursive=True) if entry['kind'] != 'directory'), sep='\\n')
for name, id in (repo.branches() | repo.tags()).items(): print(id)
for it in repo.log('topic') + repo.log(path='src/lib.py') + repo.log('topic..main~1'):
    print(it['id'], *it['parents'], it['author'], it['email'], it['date'], it['subject'])"
        );
        let log = |what| git(&folder, &format!("log --format=%H%x20%P%x20%an%x20%ae%x20%aI%x20%s {what}"));
        let expected = [
            git(&folder, &format!("rev-parse {}", revs.replace("v1", "v1^0"))),
            git(&folder, "show HEAD:a.txt") + "one\n../tools.toml\n",
            git(&folder, "ls-tree -r --name-only HEAD"),
            git(&folder, "rev-parse main topic v1^0"),
            (log("topic") + &log("-- src/lib.py") + &log("topic..main~1")).replace("  ", " "),
        ];
        assert_eq!(output(&folder, &program), expected.concat(), "{prepare}");
    }
}

#[test]
fn diffs_are_gits() {
    let folder = history("init");
    let program = "changes = repo.diff('v1', 'main')
for it in changes:
    counts = ('-', '-') if it['patch'] is None else (it['additions'], it['deletions'])
    print(*counts, it['path'], sep='\\t')
print(*(it['change'][0].upper() for it in changes), sep='')
print(*(it['patch'] or '' for it in changes), sep='', end='')";
    let diff = |flags| git(&folder, &format!("diff --no-renames {flags} v1 main"));
    let letters: String = diff("--name-status").lines().map(|line| &line[..1]).collect();
    let patch = diff("--patch");
    let body = patch.lines().filter(|line| line.starts_with(['@', ' ', '+', '-', '\\']));
    let hunks = body.filter(|line| !line.starts_with("--- ") && !line.starts_with("+++ "));
    // After a hunk's ranges, Git names the function around it.
    let hunks = hunks.map(|line| line.split_once(" @@").map_or(format!("{line}\n"), |it| format!("{} @@\n", it.0)));
    assert_eq!(output(&folder, program), format!("{}{letters}\n{}", diff("--numstat"), hunks.collect::<String>()));

    let program = "paths = lambda commit: [it['path'] for it in commit['changes']]
print(paths(repo.show()), paths(repo.show('v1', 'src')), repr(repo.show('v1')['message']))
print(repo.diff('v1', path='src/lib.py', patch=False))";
    let change = "{'path': 'src/lib.py', 'change': 'modified', 'additions': 1, 'deletions': 1, 'patch': None}";
    assert_eq!(output(&folder, program), format!("['src/new.py'] ['src/lib.py'] 'first\\n\\nWhy.'\n[{change}]\n"));
}

#[test]
fn all_tools_keep_to_one_snapshot_while_a_branch_moves() {
    let program = "first = repo.resolve()
print('bound', flush=True)
new = input()
notes.write('unrelated', '')
print(repo.read('src/lib.py', 'main'), len(repo.list('src')), repo.log()[0]['id'] == first == repo.branches()['main'])
print(why(repo.show, 'late'), repo.read_at(new, 'src/lib.py'))";
    for mode in ["off", "static", "full"] {
        let folder = history("init");
        folder.write("tools.toml", folder.read("tools.toml") + "[files.notes]\npath = 'repo'\naccess = 'rw'");
        let mut running = folder.start(format!("{WHY}{program}"), &format!("{FLAGS} --plm {mode}"));
        assert_eq!(running.line(), "bound");
        commit(folder.write("repo/src/lib.py", "three").write("repo/src/more.py", ""), "moved");
        git(&folder, "branch late");
        git(&folder, "gc");
        running.send(git(&folder, "rev-parse HEAD"));
        running.finish().prints("two\n 2 True\nbad-revision three\n");
    }
}

#[test]
fn a_snapshot_is_bound_at_the_first_call_and_not_before() {
    let folder = history("init");
    let mut running = folder.start("print(flush=True)\ninput()\nprint(repo.read('src/lib.py'))", FLAGS);
    running.line();
    commit(folder.write("repo/src/lib.py", "three"), "moved");
    running.send("\n");
    running.finish().prints("three\n");
}

#[test]
fn reads_start_early_and_a_commit_id_always_means_the_same() {
    let folder = history("init");
    let [old, new] = ["v1^0", "main"].map(|rev| git(&folder, &format!("rev-parse {rev}")).trim().to_owned());
    git(&folder, &format!("replace {old} {new}"));
    let program = format!(
        "[repo.read_at({old:?}, 'src/lib.py'), repo.read_bytes_at({old:?}, 'logo.bin').hex(), repo.read('src/lib.py'),
 len(repo.list_at({old:?})), len(repo.diff_at({old:?}, {new:?})), repo.show_at({old:?})['subject']]"
    );
    let result = folder.run(program, &format!("{FLAGS} --json --plm static")).json();
    assert_eq!(result["value"], serde_json::json!(["one\n", "00ff", "two\n", 4, 7, "first"]), "{result}");
    assert_eq!(served(&result), ["adopted"; 6]);
}

#[test]
fn bad_revisions_and_paths_are_refused() {
    let folder = history("init");
    git(&folder, "stash");
    let program = "id = repo.resolve()
revs = ['', 'absent', 'stash', '../../HEAD', 'HEAD~99', 'HEAD~' + '9' * 30, 'HEAD^3', 'HEAD^{tree}', 'HEAD@{1}', '0' * 40,
        id[:6], 'é' * 20, 'x' * 100_000]
print(*{why(repo.resolve, rev) for rev in revs}, *{why(repo.read_at, rev, 'a.txt') for rev in ['main', id[:12], id + '~1']})
print(*(why(repo.read, path) for path in ['../tools.toml', 'src', 'a.txt/x', 'absent', 'logo.bin']))";
    let reasons = "bad-revision bad-revision\nbad-path is-directory not-found not-found not-text\n";
    assert_eq!(output(&folder, program), reasons);
    folder.run("repo.read('a.txt')", &format!("{FLAGS} --max-result 100")).fails(124, &["the result limit"]);
    for call in ["repo.diff('v1..main')", "repo.log('v1...main')"] {
        folder.run(call, FLAGS).fails(1, &[".main\" is not one revision", "OLD..NEW"]);
    }
}

#[test]
fn empty_shallow_and_damaged_repositories_answer_clearly() {
    let folder = history("init");
    git(&folder, "init ../empty");
    git(&folder, "clone --no-local --depth 1 . ../shallow");
    let blob = git(&folder, "rev-parse HEAD:a.txt");
    fs::remove_file(folder.path(format!("repo/.git/objects/{}/{}", &blob[..2], blob[2..].trim()))).unwrap();
    let tables = ["repo", "empty", "shallow"].map(|name| format!("[git.{name}]\npath = '{name}'\n"));
    let program = "print(empty.branches(), why(empty.log))
print(len(shallow.log()), len(shallow.log(path='src')), why(shallow.show), shallow.resolve('origin') == repo.resolve())
message = why(repo.read, 'a.txt')
print('git fsck' in message, '/' in message)";
    let expected = "{} bad-revision\n1 1 bad-revision True\nTrue False\n";
    assert_eq!(output(folder.write("tools.toml", tables.concat()), program), expected);
}

#[test]
fn the_repository_cannot_make_the_host_run_a_program() {
    let folder = history("init");
    commit(folder.write("repo/.gitattributes", "* filter=spy diff=spy\n"), "attributes");
    let spy = folder.write("spy", format!("#!/bin/sh\ntouch {:?}\n", folder.path("ran"))).path("spy");
    fs::set_permissions(&spy, Permissions::from_mode(0o755)).unwrap();
    for key in "filter.spy.smudge filter.spy.clean diff.spy.textconv diff.external core.fsmonitor".split(' ') {
        git(&folder, &format!("config {key} {}", spy.display()));
    }
    let program = "print(repo.read('src/lib.py'), len(repo.diff('v1')), len(repo.show()['changes']), len(repo.log()))";
    assert_eq!(output(&folder, program), "two\n 8 2 6\n");
    assert!(!folder.path("ran").exists());
    git(&folder, "diff v1 main");
    assert!(folder.path("ran").exists(), "git itself runs it");
}

#[test]
fn the_example_finds_the_busiest_file() {
    let folder = example("git");
    git(&folder, "init");
    commit(&folder, "start");
    commit(folder.write("busy", "1\n2\n3\n").write("calm", "1\n"), "work");
    let mut command = folder.command("run examples/git/churn.py --config examples/git/tools.toml");
    Running::start(&mut command).finish().prints("Since 'start':\n     3 busy\n     1 calm\n");
}

#[test]
fn a_paths_log_leaves_out_what_a_merge_discarded() {
    let folder = history("init");
    git(&folder, "switch --discard-changes --create dropped v1");
    commit(folder.write("repo/src/lib.py", "discarded\n"), "discarded");
    git(&folder, "switch main");
    git(&folder, "merge dropped --strategy ours --message ignored");
    for rev in ["main", "v1..main", "topic..main", "dropped..main", "dropped"] {
        for path in ["src/lib.py", "src", "a.txt"] {
            let program = format!("print(*sorted(it['subject'] for it in repo.log({rev:?}, {path:?})))");
            let expected = git(&folder, &format!("log --format=%s {rev} -- {path}"));
            let mut subjects: Vec<_> = expected.lines().collect();
            subjects.sort_unstable();
            assert_eq!(output(&folder, &program).trim(), subjects.join(" "), "{rev} {path}");
        }
    }
}
