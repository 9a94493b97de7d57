//! Runs the target that `M2V_FUZZ` names under libFuzzer. Its seeds go to the folder `seeds`.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use m2v_fuzz::seeds::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = env::var("M2V_FUZZ").expect("run scripts/fuzz");
    TARGETS.into_iter().find(|(name, ..)| *name == wanted).expect("there is no such target")
});

fn write_seeds() {
    if fs::create_dir("seeds").is_ok() {
        for (index, seed) in TARGET.2().iter().enumerate() {
            fs::write(format!("seeds/{index}"), seed).unwrap();
        }
    }
}

fuzz_target!(init: write_seeds(), |bytes: &[u8]| {
    TARGET.1(bytes);
});

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    m2v_fuzz::words::mutate(bytes, size, most, seed)
        .unwrap_or_else(|| fuzzer_mutate(bytes, size, most))
});
