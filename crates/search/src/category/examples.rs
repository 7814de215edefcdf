//! What a server's vector says about its categories.

use mcpdex_embed::{EmbedError, Vector};

use super::{CATEGORIES, Scores};

/// What entries say whatever they are about. A short entry's vector is mostly this.
const BOILERPLATE: [&str; 3] = [
    "MCP server",
    "A Model Context Protocol server",
    "Tools for AI agents and assistants",
];

/// What servers say that belong in no category.
const NO_SUBJECT: &[&str] = &[
    "Send a friendly greeting and say hello world",
    "A placeholder that is deprecated or not functional yet",
];

/// How close a server is to each category's examples.
///
/// Models differ in the range of their cosines. So each figure is in standard deviations from the
/// mean of all the figures.
pub struct Affinity {
    pub(super) categories: Scores,
    pub(super) no_subject: f32,
}

/// The vectors that one model gives to the examples of the categories.
pub struct Examples {
    boilerplate: Boilerplate,
    /// In the order of [`CATEGORIES`].
    categories: Vec<Group>,
    no_subject: Group,
}

impl Examples {
    pub fn embed(embed: impl Fn(&str) -> Result<Vector, EmbedError>) -> Result<Self, EmbedError> {
        let embed_all = |texts: &[&str]| -> Result<Vec<Vector>, EmbedError> {
            texts.iter().map(|text| embed(text)).collect()
        };
        let boilerplate = Boilerplate::new(&embed_all(&BOILERPLATE)?);

        let mut categories = Vec::new();
        for category in CATEGORIES {
            categories.push(Group::new(&embed_all(category.examples)?, &boilerplate));
        }
        Ok(Self {
            no_subject: Group::new(&embed_all(NO_SUBJECT)?, &boilerplate),
            categories,
            boilerplate,
        })
    }

    /// `None` if the vector says nothing about any category.
    pub fn affinity(&self, server: &Vector) -> Option<Affinity> {
        let subject = self.boilerplate.remove_from(server)?;

        let groups = self.categories.iter().chain([&self.no_subject]);
        let similarities: Vec<f32> = groups.map(|group| group.similarity(&subject)).collect();

        let mut scores = standard_scores(&similarities)?;
        let no_subject = scores.pop()?;
        Some(Affinity {
            categories: scores.try_into().ok()?,
            no_subject,
        })
    }
}

/// The directions of [`BOILERPLATE`], at right angles to each other.
struct Boilerplate(Vec<Vector>);

impl Boilerplate {
    fn new(vectors: &[Vector]) -> Self {
        let mut boilerplate = Self(Vec::new());
        for vector in vectors {
            let new_direction = boilerplate.remove_from(vector);
            boilerplate.0.extend(new_direction);
        }
        boilerplate
    }

    /// `None` if nothing is left.
    fn remove_from(&self, vector: &Vector) -> Option<Vector> {
        let mut rest = vector.values().to_vec();
        for direction in &self.0 {
            let share = vector.similarity(direction);
            for (value, part) in rest.iter_mut().zip(direction.values()) {
                *value -= share * part;
            }
        }
        Vector::new(rest)
    }
}

/// The examples of one category, without their boilerplate.
struct Group {
    examples: Vec<Vector>,
    mean: Option<Vector>,
}

impl Group {
    fn new(vectors: &[Vector], boilerplate: &Boilerplate) -> Self {
        let examples: Vec<Vector> = vectors
            .iter()
            .filter_map(|vector| boilerplate.remove_from(vector))
            .collect();
        Self {
            mean: Vector::mean(examples.iter().map(Vector::values)),
            examples,
        }
    }

    /// The nearest example speaks for a narrow server, and the mean for a broad one.
    fn similarity(&self, subject: &Vector) -> f32 {
        let Some(mean) = &self.mean else {
            return 0.0;
        };
        let nearest = self
            .examples
            .iter()
            .map(|example| example.similarity(subject))
            .fold(f32::MIN, f32::max);
        (nearest + mean.similarity(subject)) / 2.0
    }
}

/// `None` if the values are all the same.
fn standard_scores(values: &[f32]) -> Option<Vec<f32>> {
    let count = values.len() as f32;
    let mean = values.iter().sum::<f32>() / count;
    let squares: f32 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let deviation = (squares / count).sqrt();
    if deviation < f32::EPSILON {
        return None;
    }

    let scores = values.iter().map(|value| (value - mean) / deviation);
    Some(scores.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(values: &[f32]) -> Vector {
        Vector::new(values.to_vec()).unwrap()
    }

    #[test]
    fn every_direction_of_the_boilerplate_is_removed() {
        let boilerplate = Boilerplate::new(&[vector(&[1.0, 0.0, 0.0]), vector(&[1.0, 1.0, 0.0])]);

        let rest = boilerplate.remove_from(&vector(&[5.0, 3.0, 1.0]));
        assert_eq!(rest, Some(vector(&[0.0, 0.0, 1.0])));
        assert_eq!(boilerplate.remove_from(&vector(&[0.0, 1.0, 0.0])), None);
    }

    #[test]
    fn standard_scores_do_not_depend_on_the_range_of_the_cosines() {
        assert_eq!(standard_scores(&[0.0, 0.5]), Some(vec![-1.0, 1.0]));
        assert_eq!(standard_scores(&[0.75, 0.875]), Some(vec![-1.0, 1.0]));
        assert_eq!(standard_scores(&[0.3, 0.3, 0.3]), None);
    }

    #[test]
    fn a_model_that_tells_no_texts_apart_gives_no_affinity() {
        let examples = Examples::embed(|_| Ok(vector(&[1.0, 0.0]))).unwrap();
        assert!(examples.affinity(&vector(&[1.0, 1.0])).is_none());
    }
}
