//! A small rasterizer with Metal's conventions, for triangles that lie in front of the camera.

use std::array;

pub type Vector = [f64; 4];

/// Where the samples lie in a pixel.
pub const ONE_SAMPLE: &[[f64; 2]] = &[[0.5, 0.5]];
pub const FOUR_SAMPLES: &[[f64; 2]] =
    &[[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]];

/// Devices round a vertex to this fraction of a pixel.
const SUBPIXELS: f64 = 256.0;

/// Its corners as pixel x, pixel y, depth and `1 / w`.
struct Triangle([Vector; 3]);

impl Triangle {
    fn new(clip: [Vector; 3], [width, height]: [usize; 2]) -> Triangle {
        let snap =
            |x: f64, size: usize| ((x + 1.0) / 2.0 * size as f64 * SUBPIXELS).round() / SUBPIXELS;
        Triangle(
            clip.map(|[x, y, z, w]| [snap(x / w, width), snap(-y / w, height), z / w, 1.0 / w]),
        )
    }

    /// For each corner, twice the area between a point and the opposite edge. None is negative
    /// inside a clockwise triangle.
    fn areas(&self, [x, y]: [f64; 2]) -> [f64; 3] {
        array::from_fn(|n| {
            let (a, b) = (self.0[(n + 1) % 3], self.0[(n + 2) % 3]);
            (b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])
        })
    }

    fn depth(&self, at: [f64; 2]) -> Option<f64> {
        let areas = self.areas(at);
        let whole: f64 = areas.iter().sum();
        let is_inside = whole > 0.0 && areas.iter().all(|&area| area >= 0.0);
        is_inside.then(|| (0..3).map(|n| areas[n] / whole * self.0[n][2]).sum())
    }

    /// The pixels that it may touch along an axis.
    fn span(&self, axis: usize, size: usize) -> std::ops::Range<usize> {
        let places = self.0.map(|corner| corner[axis] as usize);
        *places.iter().min().unwrap()..size.min(places.iter().max().unwrap() + 1)
    }
}

/// What is nearest at each sample of each pixel.
pub struct Raster {
    triangles: Vec<Triangle>,
    width: usize,
    samples: usize,
    nearest: Vec<(f64, Option<usize>)>,
}

impl Raster {
    /// Draws the triangles that face the viewer, from their corners in clip space.
    pub fn new(
        clip: impl Iterator<Item = [Vector; 3]>,
        size: [usize; 2],
        samples: &[[f64; 2]],
    ) -> Raster {
        let [width, height] = size;
        let triangles: Vec<_> = clip.map(|corners| Triangle::new(corners, size)).collect();
        let mut nearest = vec![(1.0, None); width * height * samples.len()];
        for (index, triangle) in triangles.iter().enumerate() {
            let row = |y| triangle.span(0, width).map(move |x| (x, y));
            for (x, y) in triangle.span(1, height).flat_map(row) {
                let pixel = &mut nearest[(y * width + x) * samples.len()..];
                for (kept, [right, down]) in pixel.iter_mut().zip(samples) {
                    let depth = triangle.depth([x as f64 + right, y as f64 + down]);
                    if let Some(depth) = depth.filter(|&depth| depth < kept.0) {
                        *kept = (depth, Some(index));
                    }
                }
            }
        }
        Raster { triangles, width, samples: samples.len(), nearest }
    }

    /// The depth and the triangle at each sample of a pixel.
    pub fn pixel(&self, x: usize, y: usize) -> &[(f64, Option<usize>)] {
        &self.nearest[(y * self.width + x) * self.samples..][..self.samples]
    }

    /// A varying of a triangle at a pixel's centre, with perspective.
    pub fn interpolate(&self, triangle: usize, x: usize, y: usize, values: [Vector; 3]) -> Vector {
        let triangle = &self.triangles[triangle];
        let areas = triangle.areas([x as f64 + 0.5, y as f64 + 0.5]);
        let weights: [f64; 3] = array::from_fn(|n| areas[n] * triangle.0[n][3]);
        let whole: f64 = weights.iter().sum();
        array::from_fn(|lane| (0..3).map(|n| weights[n] / whole * values[n][lane]).sum())
    }
}
