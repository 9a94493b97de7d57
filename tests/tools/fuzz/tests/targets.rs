//! A fuzz target finds little unless its seeds get past the first checks.

use m2v_fuzz::seeds::TARGETS;

#[test]
fn each_target_accepts_many_of_its_seeds_and_survives_their_mutations() {
    for (name, run, seeds) in TARGETS {
        let seeds = seeds();
        let some: Vec<_> = seeds.iter().step_by(seeds.len().div_ceil(40)).collect();
        let accepted = some.iter().filter(|seed| run(seed)).count();
        assert!(3 * accepted > some.len(), "{name} accepts {accepted} of {}", some.len());
        for (seed, number) in some.into_iter().zip(0..) {
            let mut bytes = [seed.as_slice(), &[0; 200]].concat();
            if let Some(size) =
                m2v_fuzz::words::mutate(&mut bytes, seed.len(), seed.len() + 200, number)
            {
                run(&bytes[..size]);
            }
        }
    }
}
