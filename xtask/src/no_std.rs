//! `cargo xtask no-std`: the libraries build for bare metal, and there need no allocator.
//!
//! The proof is a static library that links them all and defines no allocator. rustc refuses to
//! make one if any crate in it uses `alloc`. Which features belong in it is read from the
//! manifests: all that switch on neither `alloc` nor `std`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use xtask::metadata::Package;
use xtask::{Arguments, LIBRARIES, bare_metal, process};

/// Each target, and the features that are not meant for it.
const TARGETS: [(&str, &[&str]); 3] = [
    ("thumbv7em-none-eabihf", &["std"]),
    // `bytes`, and the `regex-automata` of `patterns`, need atomics, which this processor lacks.
    ("riscv32imc-unknown-none-elf", &["std", "bytes", "patterns"]),
    ("wasm32-unknown-unknown", &["std"]),
];

const PROOF: &str = r#"#![no_std]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[cfg(feature = "allocator")]
const _: () = {
    use core::alloc::{GlobalAlloc, Layout};

    struct Exhausted;

    unsafe impl GlobalAlloc for Exhausted {
        unsafe fn alloc(&self, _: Layout) -> *mut u8 {
            core::ptr::null_mut()
        }
        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    #[global_allocator]
    static ALLOCATOR: Exhausted = Exhausted;
};
"#;

pub fn run(mut args: Arguments) -> Result<()> {
    let alloc_in_proof = args.contains("--alloc");
    xtask::finish(args)?;
    let packages = Package::all_in(xtask::root())?;
    let dir = xtask::target_dir().join("no-std");
    write_proof(&dir)?;
    for (target, unfit) in TARGETS {
        let build = |features: &[String]| {
            let mut cargo = bare_metal::cargo("build", target, &["-Dwarnings"])?;
            cargo.arg("--manifest-path").arg(dir.join("Cargo.toml")).arg("--quiet");
            process::output(cargo.args(["--features", &features.join(",")]))
        };
        let heapless = features_without(&packages, &["std", "alloc"]);
        let mut with_heap = features_without(&packages, unfit);
        build(if alloc_in_proof { &with_heap } else { &heapless })?;
        println!("{target}: links with no allocator, with {}", heapless.join(" "));

        match build(&with_heap) {
            Ok(_) => bail!("the check proves nothing: on {target} it also passes with `alloc`"),
            Err(error) if error.to_string().contains("no global memory allocator found") => {
                println!("{target}: the proof fails with `alloc`, as it must");
            }
            Err(error) => return Err(error),
        }

        let more: Vec<_> =
            with_heap.iter().filter(|name| !heapless.contains(name)).cloned().collect();
        with_heap.push("allocator".into());
        build(&with_heap)?;
        println!("{target}: links with an allocator, adding {}", more.join(" "));
    }
    Ok(())
}

fn write_proof(dir: &Path) -> Result<()> {
    let mut manifest = String::from(
        "[workspace]\n[package]\nname = 'proof'\nedition = '2024'\n\
         [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
         [profile.dev]\npanic = 'abort'\ndebug = false\nincremental = false\n\
         [features]\nallocator = []\n[dependencies]\n",
    );
    let mut source = String::from(PROOF);
    for name in LIBRARIES {
        let path = serde_json::to_string(&xtask::root().join(name))?;
        manifest += &format!("{name} = {{ path = {path}, default-features = false }}\n");
        // A crate that nothing names is not loaded, and would pass whatever it needs.
        source += &format!("use {} as _;\n", name.replace('-', "_"));
    }
    fs::create_dir_all(dir)?;
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::write(dir.join("lib.rs"), source)?;
    fs::copy(xtask::root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    Ok(())
}

/// Every `library/feature` that switches on none of `unfit`, in its own crate or in another.
fn features_without(packages: &[Package], unfit: &[&str]) -> Vec<String> {
    let mut fit = Vec::new();
    for package in packages.iter().filter(|package| LIBRARIES.contains(&&*package.name)) {
        for feature in package.features.keys() {
            let mut implied = BTreeSet::new();
            follow(packages, &package.name, feature, &mut implied);
            if !implied.iter().any(|(_, feature)| unfit.contains(feature)) {
                fit.push(format!("{}/{feature}", package.name));
            }
        }
    }
    fit
}

fn follow<'a>(
    packages: &'a [Package],
    name: &'a str,
    feature: &'a str,
    implied: &mut BTreeSet<(&'a str, &'a str)>,
) {
    let Some(package) = packages.iter().find(|package| package.name == name) else { return };
    if implied.insert((name, feature)) {
        for entry in package.features.get(feature).into_iter().flatten() {
            let (name, feature) = entry.split_once('/').unwrap_or((name, entry));
            follow(packages, name.trim_end_matches('?'), feature, implied);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_need_for_alloc_is_followed_across_crates() {
        let package = |name: &str, features| Package {
            name: name.into(),
            features: serde_json::from_str(features).unwrap(),
            binaries: Vec::new(),
        };
        let packages = [
            package("kafka-wire", r#"{"alloc": [], "gzip": ["alloc"], "lz4": ["dep:lz4"]}"#),
            package("kafka-group", r#"{"gzip": ["kafka-wire?/gzip"], "lz4": ["kafka-wire/lz4"]}"#),
        ];
        assert_eq!(features_without(&packages, &["alloc"]), ["kafka-wire/lz4", "kafka-group/lz4"]);
    }
}
