//! Runs a sentence model, which turns a text into a vector. Texts that mean the same get vectors
//! that point the same way.

mod tokens;
mod vector;

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value, ValueOrView};
pub use tokens::Reading;
use tokens::Tokenizer;
pub use vector::Vector;

/// The files of a model's folder, named as on the Hugging Face hub.
pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const WEIGHTS_FILE: &str = "onnx/model_quantized.onnx";

/// A sound model finds the first text closer to the second than to the third, by this much at least.
const TRIAL_TEXTS: [&str; 3] = [
    "a dog is barking",
    "the puppy barks",
    "quarterly tax returns",
];
const MIN_TRIAL_MARGIN: f32 = 0.1;

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error("{} cannot be used: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    #[error("the model failed: {0}")]
    Run(String),
}

/// A loaded model. Any number of threads may use it at once.
pub struct Embedder {
    tokenizer: Tokenizer,
    model: Model,
    digest: String,
    dimensions: usize,
}

impl Embedder {
    /// Loads the model in a folder, and tries it.
    pub fn load(folder: &Path) -> Result<Self, EmbedError> {
        let tokenizer_path = folder.join(TOKENIZER_FILE);
        let weights_path = folder.join(WEIGHTS_FILE);
        let json = fs::read(&tokenizer_path).map_err(unusable(&tokenizer_path))?;
        let weights = fs::read(&weights_path).map_err(unusable(&weights_path))?;

        let mut hasher = blake3::Hasher::new();
        hasher.update(&json).update(&weights);

        let tokenizer = Tokenizer::from_json(&json).map_err(unusable(&tokenizer_path))?;
        let model = ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load(weights)
            .map_err(unusable(&weights_path))?;

        let mut embedder = Self {
            tokenizer,
            model,
            digest: hasher.finalize().to_string(),
            dimensions: 0,
        };
        let sample = embedder.run_trial().map_err(unusable(&weights_path))?;
        embedder.dimensions = sample.values().len();
        Ok(embedder)
    }

    /// Damaged weights often still run, and then find all texts alike. Returns one of the vectors.
    fn run_trial(&self) -> Result<Vector, EmbedError> {
        let [text, related, unrelated] = TRIAL_TEXTS.map(|text| self.embed(text));
        let text = text?;

        let margin = text.similarity(&related?) - text.similarity(&unrelated?);
        if margin < MIN_TRIAL_MARGIN {
            return Err(failed("it cannot tell related texts from unrelated ones"));
        }
        Ok(text)
    }

    /// A hash of the model's files. Only vectors of one model can be compared.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// How many values each vector has.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Whether the model has this lower-case word whole, as it has the common words of a language.
    pub fn knows(&self, word: &str) -> bool {
        self.tokenizer.has_token(word)
    }

    pub fn reading(&self, text: &str) -> Result<Reading, EmbedError> {
        self.tokenizer.reading(text).map_err(failed)
    }

    /// The mean of the vectors of the text's tokens.
    ///
    /// Texts are not run in batches. A quantised model scales a batch as a whole, so a text's
    /// vector would depend on its neighbours.
    pub fn embed(&self, text: &str) -> Result<Vector, EmbedError> {
        let tokens = self.tokenizer.tokens(text).map_err(failed)?;
        let output = self.run(tokens)?;
        let ([_batch, _tokens, dimensions], values) =
            output.into_shape_vec::<f32, 3>().map_err(failed)?;

        Vector::mean(values.chunks_exact(dimensions.max(1)))
            .ok_or_else(|| failed("it gave no usable vector"))
    }

    fn run(&self, tokens: Vec<i32>) -> Result<Value, EmbedError> {
        let count = tokens.len();
        let mut inputs: Vec<(NodeId, ValueOrView)> = Vec::new();
        for (name, values) in [
            ("input_ids", tokens),
            ("attention_mask", vec![1; count]),
            ("token_type_ids", vec![0; count]),
        ] {
            // Not every model takes all three.
            if let Some(node) = self.model.find_node(name) {
                let value = Value::from_shape([1, count], values).map_err(failed)?;
                inputs.push((node, value.into()));
            }
        }

        let output = self.model.node_id("last_hidden_state").map_err(failed)?;
        let [value] = self
            .model
            .run_n(inputs, [output], Some(on_one_thread()))
            .map_err(failed)?;
        Ok(value)
    }
}

/// Each caller gets a thread of its own, which inherits its priority. So a query never queues
/// behind background work.
fn on_one_thread() -> RunOptions {
    thread_local! {
        static POOL: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
    }
    RunOptions::default().with_thread_pool(Some(POOL.with(Arc::clone)))
}

fn unusable<E: Display>(path: &Path) -> impl FnOnce(E) -> EmbedError {
    move |error| EmbedError::File {
        path: path.to_owned(),
        reason: error.to_string(),
    }
}

fn failed(error: impl Display) -> EmbedError {
    EmbedError::Run(error.to_string())
}
