//! Twelve launches of MLX and PyTorch kernels through `m2v run`, against NumPy's answers.

use crate::common;

fn assert_all_right(options: &[&str]) {
    let mut check = common::tool("python");
    check.arg(common::project_path("tests/corpus/launches/check.py"));
    check.args([common::m2v_path(), common::corpus_folder()]).arg("--").args(options);
    assert!(common::succeed(&mut check).ends_with("12 of 12 launches right\n"));
}

#[test]
fn on_the_local_device() {
    assert_all_right(&[]);
}

#[test]
fn on_portable() {
    assert_all_right(&["--target", "portable"]);
}

#[test]
fn with_buffers_as_addresses() {
    assert_all_right(&["--buffers", "address"]);
}

#[test]
fn with_guarded_bounds_and_no_simplification() {
    assert_all_right(&["--bounds", "guard", "--no-simplify"]);
}
