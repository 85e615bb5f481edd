//! Pure-Python packages, from the wheels that `index.py` makes and from the real index.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use pysolate::{Config, Engine, Runtime};
use serde_json::json;

use super::machine::Machine;
use crate::cli::support::{Ended, Running};
use crate::service::support::{A, B, Site, TENANTS};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A folder with the pip that a set-up asks for.
static PIP: LazyLock<String> = LazyLock::new(|| {
    let (folder, pins) =
        (format!("{}/pip", env!("CARGO_TARGET_TMPDIR")), format!("{ROOT}/python-wasi/packages/pins/pip.txt"));
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "-r", &pins, "--dest", &folder]);
    assert!(pip.env("PIP_REQUIRE_VIRTUALENV", "0").status().unwrap().success());
    folder
});

impl Machine {
    fn with_index() -> Self {
        let machine = Self::new();
        fs::create_dir(machine.0.path("index")).unwrap();
        let mut fill = Command::new("python3");
        assert!(
            fill.arg(Path::new(ROOT).join("tests/packages/index.py"))
                .arg(machine.0.path("index"))
                .status()
                .unwrap()
                .success()
        );
        machine
    }

    fn set_up(&self, arguments: &str) -> Ended {
        let links = format!("{} {}", self.0.path("index").display(), *PIP);
        let mut command = self.command(&format!("setup {arguments}"));
        command.env_remove("PYSOLATE_PYTHON").env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", links);
        let ended = Running::start(&mut command).finish();
        assert!(!self.0.path("index/ran").exists() && !self.0.path("ran").exists(), "a package's code ran on the Host");
        ended
    }

    #[track_caller]
    fn has(&self, expected: &str) {
        let source =
            "import importlib.metadata as m\nprint(*sorted(f'{d.name}={d.version}' for d in m.distributions()))";
        self.run(source, "").prints(&format!("{expected}\n"));
    }
}

#[test]
fn a_package_comes_with_its_dependencies_data_and_metadata() {
    let machine = Machine::with_index();
    assert_eq!(machine.set_up("shop").fails(0, &[]).stdout, "Programs can import shop 1.0.\n");
    machine.has("base=2.0 modern=1.0 shop=1.0");
    let source = "import importlib.metadata, importlib.resources, os, shop, space.base, space.modern, till, uuid\n\
        print(open(os.path.dirname(shop.__file__) + '/prices.csv').read() == importlib.resources.read_text(shop, 'prices.csv'))\n\
        print(importlib.metadata.entry_points(group='plugins')['base'].load(), os.path.exists(shop.__cached__))\n\
        try: open(shop.__file__, 'w')\nexcept OSError as error: print(error.strerror)";
    machine.run(source, "").prints("True\n2.0 True\nRead-only file system\n");
    machine.run("from shop.late import fail\nfail()", "").fails(1, &["/shop/late.py\", line 2", "return 1 / 0"]);
    machine.run("import shop.python2", "").fails(1, &["SyntaxError"]);
    machine.run("import os, sys\nprint(sys.path, os.listdir('/'))", "").prints("['/tmp'] ['tmp']\n");
    machine.pysolate("tools").stdout.find("numpy or pandas. It can also import shop, till, uuid.").unwrap();

    machine.0.write("own/shop.py", "print('my own')");
    machine.run("import shop", "--mount own:/workspace").prints("my own\n");
}

#[test]
fn a_package_that_cannot_be_set_up_is_named_and_changes_nothing() {
    let machine = Machine::with_index();
    machine.set_up("base==2.0").fails(0, &[]);
    machine
        .0
        .write("editable.txt", "-e index/source-1.0")
        .write("hashed.txt", format!("secret==1.0 --hash=sha256:{}", "0".repeat(64)));
    let source = ["has no wheel", "would run its code"];
    for (arguments, phrases) in [
        ("secret wrapper", &["native 2.0, which wrapper needs, has native code"][..]),
        ("source", &source),
        ("index/source-1.0.tar.gz", &source),
        ("index/source-1.0", &source),
        ("-r editable.txt", &source),
        ("linked", &source),
        ("escaping", &["a file outside itself"]),
        ("cut", &["cut"]),
        ("absent", &["absent", "check the names"]),
        ("fussy", &["fussy", "base==2.0"]),
        ("numpy<2", &["numpy==2."]),
        ("-r hashed.txt", &["secret", "sha256"]),
        ("-r missing.txt", &["missing.txt"]),
        ("--remove secret", &["no set-up asked for secret"]),
    ] {
        machine.set_up(arguments).fails(125, phrases);
    }
    machine.has("base=2.0");
}

#[test]
fn what_is_set_up_keeps_its_version_unless_it_cannot() {
    let machine = Machine::with_index();
    let wheel = machine.0.path("index/base-2.0-py3-none-any.whl");
    let pure = fs::read(&wheel).unwrap();
    machine.set_up("shop").fails(0, &[]);
    // The index now has other bytes under the same name.
    fs::copy(machine.0.path("index/base-1.0-py3-none-any.whl"), &wheel).unwrap();
    let notepad: Vec<_> = "\u{feff}# Ours\r\nSHOP[more]\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    machine.0.write("wanted.txt", notepad);
    machine.set_up("-r wanted.txt").fails(0, &[]);
    machine.has("base=2.0 modern=1.0 secret=1.0 shop=1.0");

    let other = Machine::with_index();
    other
        .0
        .write("index/base-2.0-py3-none-any.whl", "")
        .write("lock.txt", machine.0.read("cache/packages/requirements.txt"));
    other.set_up("-r lock.txt").fails(125, &["base", "sha256"]);
    fs::write(wheel, pure).unwrap();
    for file in fs::read_dir(machine.0.path("index")).unwrap().flatten().filter(|file| file.path().is_file()) {
        fs::copy(file.path(), other.0.path("index").join(file.file_name())).unwrap();
    }
    other.set_up("-r lock.txt").fails(0, &[]);
    other.has("base=2.0 modern=1.0 secret=1.0 shop=1.0");

    machine.set_up("fussy").fails(0, &[]);
    machine.has("base=1.0 fussy=1.0 modern=1.0 secret=1.0 shop=1.0");
    machine.set_up("--remove shop index/native-1.0-py3-none-any.whl").fails(0, &[]);
    machine.has("base=1.0 fussy=1.0 native=1.0");
    assert_eq!(machine.set_up("--remove fussy --remove Native").stdout, "No pure-Python package is set up.\n");
    machine.has("");
    assert_eq!(fs::read_dir(machine.0.path("cache/packages/site")).unwrap().count(), 3);
}

#[test]
fn sessions_and_recordings_outlast_a_change_of_packages() {
    let machine = Machine::with_index();
    let optional = "try: import shop\nexcept ImportError: print('without')\nelse: print('with')";
    machine.run(optional, "--record without").prints("without\n");
    machine
        .run(format!("def f():\n import shop\n return shop.VERSION\n{optional}").as_str(), "--session s")
        .prints("without\n");

    machine.set_up("shop").fails(0, &[]);
    machine.run(optional, "--replay without").prints("without\n");
    machine.run(optional, "--record with").prints("with\n");
    machine
        .run("print(f())\nimport shop\nprices = open(shop.__path__[0] + '/prices.csv', 'rb', 0)", "--session s")
        .prints("1.0\n");
    machine.run("print(prices.read(3))", "--session s").prints("b'tea'\n");

    machine.set_up("shop==2.0rc1").fails(0, &[]);
    machine.run("print(f())", "--session s").prints("1.0\n");
    machine.run("import shop.late", "--session s").fails(1, &["was replaced", "start a new session"]);
    machine.run("import shop\nprint(shop.VERSION)", "").prints("2.0rc1\n");
    Machine::new()
        .0
        .write("main.py", optional)
        .write("with", fs::read(machine.0.path("with")).unwrap())
        .run(optional, "--replay with")
        .prints("with\n");

    let saved = pysolate::State::from_bytes(fs::read(machine.0.path("s")).unwrap()).unwrap();
    machine.0.write("s", crate::sessions::foreign(&saved).to_bytes());
    machine.run("print(f(), shop.VERSION)", "--session s").prints("1.0 1.0\n");
}

#[test]
fn a_tenant_has_only_the_packages_that_it_is_granted() {
    let machine = Machine::with_index();
    let site = Site::new(&format!("{TENANTS}packages = ['Shop']\n"));
    let serve = || {
        let mut command = site.command("127.0.0.1:0");
        command.env("PYSOLATE_CACHE_DIR", machine.0.path("cache"));
        command
    };
    Running::start(&mut serve()).finish().fails(125, &["\"shop\" is granted, but is not set up"]);
    machine.set_up("shop secret").fails(0, &[]);
    let service = site.serve_with(&mut serve());
    let listing =
        "import glob, importlib\n[path.split('/')[2].split('-')[0] for path in sorted(glob.glob('/site-packages/*'))]";
    assert_eq!(service.run(A, listing).value(), json!([]));
    assert_eq!(service.run(B, listing).value(), json!(["base", "modern", "shop"]));
    assert_eq!(service.run(B, "import secret").json()["error"]["type"], "ModuleNotFoundError");
    let prompt = |token| service.get("/v1/prompt", &[&format!("Authorization: Bearer {token}")]).body;
    assert!(
        prompt(B).contains("import shop") && !prompt(B).contains("import secret") && !prompt(A).contains("import shop")
    );

    site.configure(&format!("packages = ['*']\n{TENANTS}packages = []\n"));
    service.reload();
    assert_eq!(service.run(A, "import secret\nsecret.VERSION").value(), "1.0");
    assert_eq!(service.run(B, listing).value(), json!([]));
}

#[tokio::test]
async fn a_running_process_gets_a_new_package_and_the_guest_that_it_needs() {
    let machine = Machine::with_index();
    machine.receive_export();
    machine.pysolate("setup --import exported").fails(0, &[]);
    let engine = Engine::builder().max_guests(4).cache_dir(machine.0.path("cache")).build().unwrap();
    let runtime = Runtime::new(&engine, Config::default()).unwrap();
    let source = "from arrays import ones\nones.TOTAL";
    assert_eq!(runtime.run(source).await.unwrap().error.unwrap().kind, "ModuleNotFoundError");
    machine.set_up("arrays").fails(0, &[]);
    assert_eq!(runtime.run(source).await.unwrap().value, 3.into());
    assert_eq!(engine.distributions().unwrap()[0].needs, ["numpy"]);
}

#[test]
fn real_packages_print_as_on_a_desktop() {
    let machine = Machine::new();
    let mut command = machine.command("setup jinja2==3.1.6 networkx==3.7 openpyxl==3.1.5 PyYAML==6.0.5 sympy==1.14.0");
    Running::start(command.env_remove("PYSOLATE_PYTHON")).finish().fails(0, &[]);
    let ended = machine.run(include_str!("programs/pure.py"), "--timeout 5m");
    ended.prints(include_str!("programs/pure.out"));
}
