//! Keeps libFuzzer from recording comparisons in the targets where each byte is one choice.
//!
//! What such a target compares never appears in its input, and recording it takes nearly half of the
//! time. A build without that instrumentation would compile every library a second time, so the
//! linker sends the calls to `ignore_comparison` in `src/lib.rs` instead.

const TARGETS: [&str; 3] = ["drivers", "simulator", "transaction_coordinator"];
const HOOKS: [&str; 9] = [
    "cmp1",
    "cmp2",
    "cmp4",
    "cmp8",
    "const_cmp1",
    "const_cmp2",
    "const_cmp4",
    "const_cmp8",
    "switch",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The linkers of other systems lack these options.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
        return;
    }
    for target in TARGETS {
        for hook in HOOKS.map(|it| format!("__sanitizer_cov_trace_{it}")) {
            let options = format!("--wrap={hook},--defsym=__wrap_{hook}=ignore_comparison");
            println!("cargo::rustc-link-arg-bin={target}=-Wl,{options}");
        }
    }
}
