//! A direction in a model's space of meanings.

/// Its length is 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector(Vec<f32>);

impl Vector {
    /// Scales the values to a length of 1. `None` if they have no direction.
    pub fn new(mut values: Vec<f32>) -> Option<Self> {
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        if !length.is_normal() {
            return None;
        }

        for value in &mut values {
            *value /= length;
        }
        Some(Self(values))
    }

    /// The direction of the mean of the rows.
    pub fn mean<'a>(rows: impl IntoIterator<Item = &'a [f32]>) -> Option<Self> {
        let mut rows = rows.into_iter();
        let mut sums = rows.next()?.to_vec();
        for row in rows {
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum += value;
            }
        }
        Self::new(sums)
    }

    pub fn values(&self) -> &[f32] {
        &self.0
    }

    /// The cosine: 1 for the same meaning, and about 0 for unrelated ones.
    pub fn similarity(&self, other: &Self) -> f32 {
        self.0.iter().zip(&other.0).map(|(a, b)| a * b).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_has_a_length_of_one() {
        let mean = Vector::mean([[3.0, 0.0].as_slice(), &[0.0, 4.0]]).unwrap();
        assert_eq!(mean.values(), [0.6, 0.8]);
    }

    #[test]
    fn values_without_a_direction_are_no_vector() {
        for values in [vec![], vec![0.0, 0.0], vec![f32::NAN, 1.0]] {
            assert_eq!(Vector::new(values), None);
        }
    }
}
