//! No source files of a library import each other in a circle, so that each crate can be read from
//! the bottom up.
//!
//! A file imports another if it names an item that the other defines, in a `use` or in a path,
//! through any number of re-exports. `mod x;`, a `pub use`, doc links and `#[cfg(test)]` items are
//! not imports. Types are not inferred, so a method call alone is not seen.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xtask::LIBRARIES;

use self::imports::Imports;

pub fn check() -> Result<()> {
    let mut count = 0;
    for name in LIBRARIES {
        let read = |file: &Path| fs::read_to_string(xtask::root().join(file)).ok();
        let imports = imports::of_crate(&Path::new(name).join("src/lib.rs"), &read)?;
        let circles = circles(&imports);
        println!("circles in {name}: {}", circles.len());
        circles.iter().for_each(|circle| print!("{}", describe(circle, &imports)));
        count += circles.len();
    }
    ensure!(count == 0, "files import each other: move what they share into a file below them");
    Ok(())
}

/// The largest sets of files in which each leads to every other.
fn circles(imports: &Imports) -> BTreeSet<BTreeSet<&PathBuf>> {
    let reach: BTreeMap<_, _> =
        imports.keys().map(|file| (file, reachable(file, imports))).collect();
    let leads_to = |from, to| reach.get(from).is_some_and(|files| files.contains(to));
    let circle_of = |file| reach[file].iter().copied().filter(|it| leads_to(*it, file)).collect();
    imports.keys().filter(|file| leads_to(*file, *file)).map(circle_of).collect()
}

fn reachable<'a>(start: &'a PathBuf, imports: &'a Imports) -> BTreeSet<&'a PathBuf> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(file) = pending.pop() {
        let imported = imports.get(file).into_iter().flat_map(BTreeMap::keys);
        pending.extend(imported.filter(|it| found.insert(*it)));
    }
    found
}

fn describe(circle: &BTreeSet<&PathBuf>, imports: &Imports) -> String {
    let mut text = format!("  a circle of {} files\n", circle.len());
    for from in circle {
        for (to, names) in imports[*from].iter().filter(|(to, _)| circle.contains(to)) {
            let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
            text += &format!("    {} -> {}: {names}\n", from.display(), to.display());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The report on a crate in which `a.rs` imports from `b/inner.rs`, which holds `inner`.
    fn report(inner: &str) -> String {
        let files = BTreeMap::from([
            ("lib.rs", "mod a; mod b; pub use a::A as Renamed; pub use a::*; pub use b::B;"),
            ("a.rs", "use crate::B; pub struct A(B); pub fn f() {}"),
            ("b/mod.rs", "mod inner; pub use self::inner::B;"),
            ("b/inner.rs", &format!("pub struct B; {inner}")),
        ])
        .into_iter()
        .map(|(name, text)| (PathBuf::from(name), text.to_owned()))
        .collect::<BTreeMap<_, _>>();
        let read = |file: &Path| files.get(file).cloned();
        let imports = imports::of_crate(Path::new("lib.rs"), &read).unwrap();
        circles(&imports).iter().map(|circle| describe(circle, &imports)).collect()
    }

    #[test]
    fn a_circle_is_found_however_the_import_is_written() {
        for (inner, name) in [
            ("use crate::a::A;", "A"),
            ("use super::super::{a::{A as Other}};", "A"),
            ("use crate::Renamed;", "A"),
            ("fn g() { crate::f() }", "f"),
            ("use crate::a; fn g() { a::f() }", "f"),
            ("use crate::a::*; fn g(_: A) {}", "A"),
            ("pub use crate::a::A; impl A {}", "A"),
            ("fn g() { assert!(matches!(1, crate::a::A(_))) }", "A"),
            ("macro_rules! m { () => { $crate::a::f() } }", "f"),
            ("mod nested { use crate::A; }", "A"),
        ] {
            let lines = format!("    a.rs -> b/inner.rs: B\n    b/inner.rs -> a.rs: {name}\n");
            assert_eq!(report(inner), format!("  a circle of 2 files\n{lines}"), "{inner}");
        }
    }

    #[test]
    fn tests_doc_links_and_re_exports_are_not_imports() {
        for inner in [
            "#[cfg(test)] mod tests { use crate::a::A; }",
            "#[cfg(all(test, unix))] mod tests;",
            "/// See [`crate::a::A`].\n struct C;",
            "pub(crate) use crate::a::A;",
            "use other_crate::a::A;",
        ] {
            assert_eq!(report(inner), "", "{inner}");
        }
    }
}
