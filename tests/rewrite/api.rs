//! What a host relies on.

use std::hash::Hash;
use std::sync::atomic::AtomicBool;

use m2v::{Error, ErrorKind, Library, Options, Stage, Target, Translator};

use crate::rules;

const SAXPY: &[u8] = include_bytes!("../../examples/saxpy.ll");

fn shared<T: Send + Sync>(value: T) -> T {
    value
}

fn key<T: Eq + Hash + Clone>(value: T) -> T {
    value
}

#[test]
fn threads_share_a_translator_and_get_the_same_words() {
    let library = shared(Library::parse(SAXPY).unwrap());
    let translator = shared(Translator::new(&[], Target::desktop()).unwrap());
    let (function, options) = (library.function("saxpy").unwrap(), key(Options::default()));
    assert_eq!(function.stage(), Stage::Kernel);
    let translate = || translator.translate(&function, &options).unwrap();
    let (here, there) =
        std::thread::scope(|scope| (translate(), scope.spawn(translate).join().unwrap()));
    assert_eq!(here, there);
    assert_eq!(here.reflection.bindings.len(), 3);
}

#[test]
fn the_fingerprint_follows_the_rules_and_the_target() {
    let of = |text: &str, target| Translator::new(&[rules(text)], target).unwrap().fingerprint();
    let first = of("const A = 1;", Target::desktop());
    assert_eq!(first, of("const A = 1;", Target::desktop()));
    assert_ne!(first, of("const A = 2;", Target::desktop()));
    assert_ne!(first, of("const A = 1;", Target::portable()));
}

#[test]
fn a_translation_can_be_cancelled() {
    let (library, translator) =
        (Library::parse(SAXPY).unwrap(), Translator::new(&[], Target::desktop()).unwrap());
    let function = library.function("saxpy").unwrap();
    let translate = |cancelled| {
        translator.translate_cancellable(
            &function,
            &Options::default(),
            &AtomicBool::new(cancelled),
        )
    };
    assert!(translate(false).is_ok());
    let error: Error = shared(translate(true).unwrap_err());
    assert_eq!((error.kind(), error.code()), (ErrorKind::Cancelled, "cancelled"));
}
