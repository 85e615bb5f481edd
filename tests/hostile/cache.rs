//! The cache of native code, spoiled under an engine that is using it. The unit tests of `cache` cover loading.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use pysolate::{Config, Engine, Runtime};

use super::{ENGINE, PATIENCE, value};

#[tokio::test]
async fn runs_go_on_when_their_cached_code_is_replaced_or_deleted() {
    LazyLock::force(&ENGINE);
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let mapping = maps.lines().find(|line| line.contains("/guest-") && line.ends_with(".cwasm")).unwrap();
    let original = Path::new(&mapping[mapping.find('/').unwrap()..]);
    let copy = folder.path().join(original.file_name().unwrap());
    fs::copy(original, &copy).unwrap();
    File::open(&copy).unwrap().set_modified(original.metadata().unwrap().modified().unwrap()).unwrap();
    let engine = Engine::builder().max_guests(4).cache_dir(folder.path()).on_compile(|| panic!("the copy is sound"));
    let mut config = Config::default();
    config.limits.timeout = PATIENCE;
    let runtime = Runtime::new(&engine.build().unwrap(), config).unwrap();

    let source = "import decimal, sys\nprint()\nsys.stdin.read()\nstr(decimal.Decimal(2).sqrt())[:6]";
    let ((keyboard, stdin), (stdout, mut screen)) = (tokio::io::duplex(1), tokio::io::duplex(1));
    let under_way = tokio::spawn(runtime.run(source).stdin(stdin).stdout(stdout).into_future());
    tokio::io::AsyncReadExt::read_u8(&mut screen).await.unwrap();
    fs::remove_file(&copy).and_then(|()| fs::write(&copy, "garbage")).unwrap();
    assert_eq!(value(&runtime.run(source).await.unwrap()), r#""1.4142""#);
    folder.close().unwrap();
    drop(keyboard);
    assert_eq!(value(&under_way.await.unwrap().unwrap()), r#""1.4142""#);
}
