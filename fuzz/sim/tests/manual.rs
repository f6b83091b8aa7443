//! The manual's code samples are compiled as doctests of this crate, from a list of pages.

use std::fs;
use std::path::Path;

#[test]
fn every_page_with_a_code_sample_is_on_the_list() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut unlisted = Vec::new();
    let mut with_samples = 0;
    for folder in ["", "docs/", "docs/contributing/", "docs/guide/"] {
        for entry in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
            let page = format!("{folder}{}", entry.file_name().display());
            if page.ends_with(".md")
                && fs::read_to_string(entry.path()).unwrap().contains("```rust")
            {
                with_samples += 1;
                let line = format!("#[doc = include_str!(\"../../../{page}\")]");
                unlisted.extend((!include_str!("../src/lib.rs").contains(&line)).then_some(page));
            }
        }
    }
    assert!(with_samples > 0 && unlisted.is_empty(), "add {unlisted:?} to src/lib.rs");
}
