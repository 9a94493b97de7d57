//! Structuring keeps what a function does, and gives common shapes their natural form.

mod machine;
mod random;
mod shapes;

use m2v::unstable::context::Context;
use m2v::unstable::ir::{Function, Structured};
use m2v::unstable::rules::Program;
use m2v::{Options, Target};

fn structure(function: Function) -> m2v::Result<Structured> {
    let (rules, target, options) = (Program::default(), Target::desktop(), Options::default());
    let cx = Context { rules: &rules, target: &target, options: &options, cancelled: None };
    m2v::unstable::structure::run(function, cx)
}
