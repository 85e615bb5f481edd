//! Guesses which packages a program may import, from its words alone, so that it works on any source.
//!
//! Invariant: it errs towards a larger guest, which behaves the same but for the packages that it adds.

use pysolate_contract::is_standard_module;
use pysolate_runtime::Package;

/// Whether a top-level module from outside the standard library may be there to import.
type MayFind<'a> = &'a mut dyn FnMut(&[u8]) -> bool;

/// The largest package that the program may import.
pub(crate) fn largest(source: &[u8], may_find: MayFind<'_>) -> Option<Package> {
    if source.starts_with(b"\xff\xfe") || source.starts_with(b"\xfe\xff") {
        // UTF-16. The words that matter are ASCII.
        let narrowed: Vec<_> = source[2..].iter().copied().filter(|&byte| byte != 0).collect();
        return scan(&narrowed, may_find);
    }
    scan(source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source), may_find)
}

fn scan(source: &[u8], may_find: MayFind<'_>) -> Option<Package> {
    let anything = Package::ALL.last().copied();
    let (mut named, mut statement) = (None, Statement::Other);
    for token in source.chunk_by(|&left, &right| is_in_word(left) && is_in_word(right)) {
        match token {
            b"bz2" | b"lzma" | b"zstd" | b"tarfile" | b"zipfile" | b"make_archive" | b"unpack_archive"
            | b"hook_compressed" => {
                named = named.max(Some(Package::Compression));
            }
            b"numpy" => named = named.max(Some(Package::Numpy)),
            // pandas imports matplotlib and scipy when a method needs them.
            b"pandas" | b"dateutil" | b"matplotlib" | b"mpl_toolkits" | b"pylab" | b"PIL" | b"fontTools" | b"scipy"
            | b"sklearn" | b"joblib" | b"statsmodels" | b"patsy" => return anything,
            // These import by a name that is computed, or that comes with data.
            b"__import__" | b"importlib" | b"pkgutil" | b"runpy" | b"exec" | b"eval" | b"pickle" | b"shelve" => {
                return anything;
            }
            _ => {}
        }
        if statement
            .step(token)
            .is_some_and(|module| module != b"numpy" && !is_standard_module(module) && may_find(module))
        {
            return anything;
        }
    }
    named
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// How far into an import statement the tokens so far are.
#[derive(Clone, Copy)]
enum Statement<'a> {
    Other,
    /// After `from`, and after the first name that follows it.
    From,
    FromModule(&'a [u8]),
    /// After `import` or a comma, and after the first name that follows that.
    Import,
    ImportModule,
    /// After a backslash in one of those.
    Continued {
        before_name: bool,
    },
}

impl<'a> Statement<'a> {
    /// Gives the top-level name of a module, once it is known to be imported.
    fn step(&mut self, token: &'a [u8]) -> Option<&'a [u8]> {
        let is_word = is_in_word(token[0]);
        let (next, module) = match (*self, token) {
            (Self::FromModule(module), b"import") => (Self::Other, Some(module)),
            (_, b"import") | (Self::ImportModule, b",") => (Self::Import, None),
            (_, b"from") => (Self::From, None),
            (Self::From, _) if is_word => (Self::FromModule(token), None),
            (Self::Import, _) if is_word => (Self::ImportModule, Some(token)),
            (Self::Import, b"\\") => (Self::Continued { before_name: true }, None),
            (Self::ImportModule, b"\\") => (Self::Continued { before_name: false }, None),
            (Self::Continued { before_name }, b"\n") => {
                (if before_name { Self::Import } else { Self::ImportModule }, None)
            }
            (_, b"\n" | b";" | b"#") => (Self::Other, None),
            (state, _) => (state, None),
        };
        *self = next;
        module
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pysolate_runtime::Package::{Compression, Numpy, Statsmodels};

    #[test]
    fn a_program_needs_the_packages_that_it_names() {
        for (source, expected) in [
            ("", None),
            ("import json\nnumpyish = table.to_numpy()", None),
            ("def f():\n try: import os, numpy as np\n except ImportError: pass", Some(Numpy)),
            ("\u{feff}from numpy.linalg import solve", Some(Numpy)),
            ("import numpy (((", Some(Numpy)),
            ("import pandas\nimport numpy", Some(Statsmodels)),
            ("from dateutil import parser", Some(Statsmodels)),
            ("__import__(inputs['name'])", Some(Statsmodels)),
            ("import tarfile", Some(Compression)),
            ("from compression import zstd", Some(Compression)),
            ("from PIL import Image", Some(Statsmodels)),
        ] {
            assert_eq!(largest(source.as_bytes(), &mut |_| false), expected, "{source}");
            assert_eq!(largest(source.as_bytes(), &mut |_| true), expected, "{source}");
        }
        let wide: Vec<_> = "\u{feff}import numpy".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(largest(&wide, &mut |_| false), Some(Numpy));
    }

    #[test]
    fn a_mounted_module_may_need_any_package() {
        for source in [
            "import helper",
            "\u{feff}import os.path as p, helper.sub",
            "import os \\\r\n , \\\n helper",
            "if x: from helper.sub import f",
            "from \\\n helper \\\n import f",
            "yield from x\nimport helper",
            "import os; import 助手",
        ] {
            assert_eq!(largest(source.as_bytes(), &mut |_| true), Some(Statsmodels), "{source}");
            assert_eq!(largest(source.as_bytes(), &mut |_| false), None, "{source}");
        }
        for source in
            ["import os.path as p, json\nf(a, b)", "from collections import deque, Counter", "import re # a, b"]
        {
            assert_eq!(largest(source.as_bytes(), &mut |_| true), None, "{source}");
        }
    }
}
