//! ANGLE declares several textures in one slot, and a function constant keeps one of them.

use m2v::options::MissingConstants;
use m2v::{Function, Library, Options, Target, Translator};

use crate::common::{assert_valid, library};

/// How the name of a texture's type starts, for each value of the constant.
const TYPES: [&str; 5] =
    ["texture2d<", "texture2d_ms<", "texture2d_array<", "texturecube<", "texture3d<"];

/// A kernel that copies a texture reads it only if it knows the pixel format. These are ANGLE's
/// numbers for one format of each kind.
const FORMATS: [(&str, i32); 3] = [("<float", 210), ("<int", 204), ("<uint", 209)];

/// Checks the function with textures of one type, and says whether it has any.
fn check(translator: &Translator, function: &Function<'_>, value: i32, type_name: &str) -> bool {
    let mut declared = function.signature().unwrap().inputs;
    declared.retain(|input| input.conditional && input.type_name.starts_with(type_name));
    let Some(first) = declared.first() else { return false };
    let (_, format) = FORMATS.into_iter().find(|(kind, _)| first.type_name.contains(kind)).unwrap();

    let mut options = Options::default();
    options.missing_constants = MissingConstants::Zero;
    options.set_constant("kCopyFormatType", format);
    options.set_constant("kNumColorOutputs", 1);
    for constant in ["kSourceTextureType", "kSourceTexture2Type", "kCopyTextureType"] {
        options.set_constant(constant, value);
    }
    let place = format!("{} with {}", function.name(), first.type_name);
    let shader =
        translator.translate(function, &options).unwrap_or_else(|error| panic!("{place}: {error}"));
    assert_valid(&shader.words, translator.target());
    let bound = shader.reflection.bindings.iter().filter(|binding| binding.texture.is_some());
    assert!(bound.map(|it| &it.name).eq(declared.iter().map(|it| &it.name)), "{place}");
    true
}

#[test]
fn each_texture_type_is_valid_and_binds_only_its_own_texture() {
    let library = Library::parse(library("angle")).unwrap();
    for target in [Target::desktop(), Target::portable()] {
        let translator = Translator::new(&[], target).unwrap();
        let mut checked = 0;
        for function in library.functions() {
            let types = (0..).zip(TYPES);
            checked +=
                types.filter(|&(value, name)| check(&translator, &function, value, name)).count();
        }
        assert_eq!(checked, 51);
    }
}
