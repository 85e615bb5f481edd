//! A bad flag, file or configuration runs nothing, and gives status 125 with its place, cause and fix.

use crate::cli::support::{Folder, Running};

const PROGRAM: &str = "print('ran')";

#[test]
fn a_bad_flag_is_named_with_its_fix() {
    let cases: [(&str, &[&str]); 12] = [
        ("--timeot 1s", &["--timeot", "--timeout"]),
        ("extra", &["'extra'", "go after '--'"]),
        ("--timeout soon", &["--timeout", "\"30s\""]),
        ("--memory 5parsecs", &["--memory", "\"512MiB\""]),
        ("--plm fast", &["--plm", "off, static, full"]),
        ("--input {a}", &["--input", "not JSON", "quote it"]),
        ("--mount data", &["--mount", "HOST:GUEST"]),
        ("--mount .:/x:wr", &["\"wr\"", "\"overlay\""]),
        ("--mount absent:/x", &["\"absent\"", "name an existing folder"]),
        ("--report absent/r.json", &["--report absent/r.json", "a folder that exists"]),
        ("--report ./main.py", &["overwrite the program"]),
        ("--report r --timeline ./r", &["its own file"]),
    ];
    for (flags, phrases) in cases {
        let folder = Folder::new();
        assert_eq!(folder.run(PROGRAM, flags).fails(125, phrases).stdout, "");
        assert_eq!(folder.read("main.py"), PROGRAM);
    }
}

#[test]
fn a_missing_file_is_named() {
    let folder = Folder::new();
    let command = |arguments| Running::start(&mut folder.command(arguments)).finish();
    command("run absent.py").fails(125, &["absent.py: ", "no such file; check the path"]);
    command("run .").fails(125, &["it is a folder"]);
    folder.run(PROGRAM, "--config absent.toml").fails(125, &["absent.toml:", "no such file; check the path"]);
    command("--help").fails(0, &[]);
}

#[test]
fn a_wrong_configuration_gives_file_line_cause_and_fix() {
    let cases: [(&str, &[&str]); 6] = [
        ("[limits]\ntimeot = '1s'", &["run.toml:2: ", "timeot", "timeout"]),
        ("[limits]\n\nmemory = 'lots'", &["run.toml:3: ", "512MiB"]),
        ("\n[limits", &["run.toml:2: "]),
        ("[[mounts]]\nguest = '/x'\nhost = 'absent'", &["run.toml:3: ", "existing folder"]),
        ("[tools.f]\nhttp = 'GET http://shop.invalid/'\neffect = 'silent'", &["run.toml:3: ", "silent-read"]),
        ("[tools.f]\nhttp = 'GET http://shop.invalid/${PYSOLATE_UNSET}'", &["run.toml:2: ", "PYSOLATE_UNSET"]),
    ];
    for (config, phrases) in cases {
        let ended = Folder::new().write("run.toml", config).run(PROGRAM, "--config run.toml");
        assert_eq!(ended.fails(125, phrases).fails(125, &["; "]).stdout, "");
    }
}
