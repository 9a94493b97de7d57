//! Sampling, gathering and reading colour textures in kernels.

use m2v::Target;
use m2v::reflection::TextureShape;

use crate::depth::{TRILINEAR, levels_and_offsets};
use crate::support::Operation::*;
use crate::support::{COLOR_SHAPES, Call, Era, Level, Offset, Survey, Texel, plain_target};

/// The calls that Metal has for a shape.
fn forms(shape: TextureShape, sampler: &str) -> Vec<Call> {
    let mut calls = levels_and_offsets(sampler);
    if shape.dimensions() == 1 {
        calls = vec![Call::new(Sample(Level::Plain), sampler).offset(Offset::Ignored)];
    }
    if shape.dimensions() == 2 {
        calls.push(Call::new(Gather, sampler).offset(Offset::Varying));
        calls.push(Call::new(GatherVaryingComponent, sampler).offset(Offset::Constant));
    }
    calls.extend([Read, ReadShort].map(|read| Call::new(read, sampler)));
    calls
}

#[test]
fn every_form_on_every_shape() {
    for shape in COLOR_SHAPES {
        Survey::new(shape, Texel::Float, forms(shape, TRILINEAR)).check_kernel();
    }
}

#[test]
fn halves_on_a_target_with_few_features() {
    for shape in [TextureShape::D2Array, TextureShape::D3, TextureShape::Cube] {
        Survey::new(shape, Texel::Half, forms(shape, TRILINEAR))
            .target(plain_target())
            .check_kernel();
    }
}

#[test]
fn older_signatures() {
    for (shape, era) in COLOR_SHAPES.into_iter().flat_map(|it| [(it, Era::Air18), (it, Era::Air20)])
    {
        let mut calls = forms(shape, TRILINEAR);
        calls.retain(|call| {
            !matches!(call.operation, SampleAbove(_)) && call.offset != Offset::Varying
        });
        Survey::new(shape, Texel::Float, calls).era(era).check_kernel();
    }
}

#[test]
fn integers_keep_their_sign() {
    let calls = [Sample(Level::Explicit), GatherVaryingComponent, Read]
        .map(|it| Call::new(it, "mip=nearest"));
    for texel in [Texel::Int, Texel::Uint, Texel::Short, Texel::Ushort] {
        let survey = Survey::new(TextureShape::D2, texel, calls.clone()).era(Era::Air22);
        survey.check_kernel();
        survey.target(Target::portable()).check_kernel();
    }
}

#[test]
fn a_constexpr_sampler_clamps_its_levels() {
    let call = Call::new(Sample(Level::Explicit), "mip=linear,min_lod=0.75,max_lod=1.25");
    Survey::new(TextureShape::D2, Texel::Float, [call.constexpr(true)]).check_kernel();
}

#[test]
fn pixel_coordinates_in_one_and_three_dimensions() {
    let call = Call::new(Sample(Level::Plain), "coord=pixel,filter=linear");
    for shape in [TextureShape::D1Array, TextureShape::D3] {
        Survey::new(shape, Texel::Float, [call.clone(), call.clone().constexpr(true)])
            .check_kernel();
    }
}
