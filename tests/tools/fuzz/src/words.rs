//! Mutations of whole words and lines, which a grammar accepts far more often than those of bytes.

use fastrand::Rng;

/// Changes the text in the first `size` bytes, and gives its new size. It gives `None` for input that
/// is not text, and for every third seed, so that the fuzzer's own mutations get a turn.
pub fn mutate(bytes: &mut [u8], size: usize, most: usize, seed: u32) -> Option<usize> {
    let (text, mut rng) = (&bytes[..size], Rng::with_seed(seed.into()));
    if seed.is_multiple_of(3) || text.get(2..)?.contains(&0) {
        return None;
    }
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!$_".contains(byte);
    let mut parts: Vec<&[u8]> = if rng.u8(..5) == 0 {
        text.split_inclusive(|&byte| byte == b'\n').collect()
    } else {
        text.chunk_by(|a, b| in_word(a) && in_word(b)).collect()
    };
    // A word is replaced by one of its kind: a number by a number, and `%a` by `%b`.
    let kind = |part: &[u8]| match part[0] {
        b'0'..=b'9' => b'0',
        b'a'..=b'z' => b'a',
        other => other,
    };
    let to = rng.choice((0..parts.len()).filter(|&at| parts[at] != b" ").collect::<Vec<_>>())?;
    let mut others: Vec<&[u8]> =
        parts.iter().copied().filter(|part| kind(part) == kind(parts[to])).collect();
    if kind(parts[to]) == b'0' {
        let edges = ["0", "1", "3", "64", "65", "65536", "2147483648", "4294967295", "-1"];
        others.extend(edges.iter().cycle().take(others.len()).map(|edge| edge.as_bytes()));
    }
    let other = rng.choice(others)?;
    match rng.u8(..10) {
        0 => parts[to] = b"",
        1 => parts.insert(to, other),
        _ => parts[to] = other,
    }
    let changed = parts.concat();
    bytes.get_mut(..most)?.get_mut(..changed.len())?.copy_from_slice(&changed);
    Some(changed.len())
}
