//! The standard library's compression modules that come with a set-up.

use pysolate::Package::Numpy;

use super::{prints_as_on_a_desktop, set_up};
use crate::cli::support::run;

#[test]
fn each_format_gives_a_desktops_results() {
    set_up(Numpy);
    prints_as_on_a_desktop("compression_varied.py", "");
}

#[test]
fn an_archive_is_compressed_without_naming_the_module() {
    set_up(Numpy);
    let source = "import shutil\nopen('a', 'w')\nprint(open(shutil.make_archive('/tmp/b', 'xztar'), 'rb').read(5))";
    run(source, "").prints("b'\\xfd7zXZ'\n");
}
