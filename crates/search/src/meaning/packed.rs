//! Vectors in less room: a byte for each dimension, and a bit for each to find the near ones fast.

use mcpdex_embed::Vector;

const SIGN_WORDS: usize = 6;
/// The dimensions of a larger model are left out of its signs from here on.
pub const SIGN_BITS: usize = SIGN_WORDS * 64;

/// A vector, scaled so that its largest value fills a byte.
#[derive(Debug, PartialEq)]
pub struct Packed(pub Vec<i8>);

impl Packed {
    pub fn new(vector: &Vector) -> Self {
        let values = vector.values();
        let largest = values.iter().map(|value| value.abs()).fold(0.0, f32::max);
        let scale = f32::from(i8::MAX) / largest;
        let scaled = values.iter().map(|value| (value * scale).round() as i8);
        Self(scaled.collect())
    }

    pub fn unpack(&self) -> Option<Vector> {
        Vector::new(self.0.iter().copied().map(f32::from).collect())
    }

    pub fn length(&self) -> f32 {
        let squares: i32 = self.0.iter().map(|&value| i32::from(value).pow(2)).sum();
        (squares as f32).sqrt()
    }

    pub fn signs(&self) -> Signs {
        let mut words = [0; SIGN_WORDS];
        for (word, values) in words.iter_mut().zip(self.0.chunks(64)) {
            for (bit, &value) in values.iter().enumerate() {
                *word |= u64::from(value > 0) << bit;
            }
        }
        Signs(words)
    }
}

/// Which of a vector's values are positive.
pub struct Signs([u64; SIGN_WORDS]);

impl Signs {
    /// How many signs differ. It grows with the angle between the vectors.
    pub fn distance(&self, other: &Self) -> u16 {
        let pairs = self.0.iter().zip(&other.0);
        pairs.map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() as u16
    }
}

/// A vector that many others are compared with.
pub struct Target {
    /// Widened once, since processors multiply 16-bit numbers many at a time.
    values: Vec<i16>,
    length: f32,
    pub signs: Signs,
}

impl Target {
    pub fn new(packed: &Packed) -> Self {
        Self {
            values: packed.0.iter().copied().map(i16::from).collect(),
            length: packed.length(),
            signs: packed.signs(),
        }
    }

    /// The cosine with a packed vector, which has these values and this length.
    pub fn similarity(&self, values: &[i8], length: f32) -> f32 {
        let pairs = self.values.iter().zip(values);
        let product: i32 = pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
        product as f32 / (self.length * length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(phase: f32) -> Vector {
        Vector::new((0..384).map(|n| (n as f32 + phase).sin()).collect()).unwrap()
    }

    #[test]
    fn packing_keeps_similarities_and_their_order() {
        let target = Target::new(&Packed::new(&wave(0.0)));

        let mut distances = Vec::new();
        for phase in [0.0, 0.5, 1.5, 3.0] {
            let packed = Packed::new(&wave(phase));
            let exact = wave(0.0).similarity(&wave(phase));
            let error = target.similarity(&packed.0, packed.length()) - exact;
            assert!(error.abs() < 0.005, "{phase}: {error}");
            distances.push(target.signs.distance(&packed.signs()));
        }
        assert!(distances.is_sorted_by(|a, b| a < b), "{distances:?}");
    }
}
