//! The passes of one translation, in order.

use crate::context::Context;
use crate::error::{Error, Result};
use crate::ir::{Structured, print, verify};
use crate::library::Function;
use crate::rewrite::{self, Setting, Trace};
use crate::translator::Shader;

/// Takes the name of a stage and its output as text.
pub type Dump<'a> = &'a mut dyn FnMut(&str, String);

/// What `--dump` and `m2v explain` see of a translation. It is filled in as far as that gets.
#[derive(Default)]
pub struct Observer<'a> {
    /// Is given the output of each stage.
    pub dump: Option<Dump<'a>>,
    /// Records what the rules do, if it is `Some`.
    pub trace: Option<Trace>,
    /// When tracing, the lowered function that the trace speaks of.
    pub lowered: Option<Structured>,
}

impl Observer<'_> {
    fn show(&mut self, stage: &str, text: impl FnOnce() -> String) {
        if let Some(dump) = &mut self.dump {
            dump(stage, text());
        }
    }
}

pub(crate) fn run(
    function: &Function<'_>,
    cx: Context<'_>,
    observer: &mut Observer<'_>,
) -> Result<Shader> {
    let (mut module, entry) = function.read()?;
    for each in &module.functions {
        verify::function(each, &module, cx.rules).map_err(|fault| {
            Error::invalid("invalid-ir", format!("in `{}`: {fault}", each.name.escape_debug()))
        })?;
    }
    observer.show("read", || print::module(&module, cx.rules));

    let setting = Setting::new(cx, entry.stage);
    let read = module.functions.len();
    rewrite::import_all(&mut module, 0..read, setting, observer.trace.as_mut())?;
    observer.show("import", || print::module(&module, cx.rules));
    Err(Error::internal("the later passes are not wired in"))
}
