//! An embedding model with no layers, in which the words of one group mean the same and others nothing.

use std::path::PathBuf;

use o2b::text::sha256;
use serde_json::{Map, Value, json};

use crate::sandbox::Sandbox;

const WIDTH: usize = 256;
const POSITIONS: usize = 64;
const SPECIAL: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];
const GROUPS: [&str; 9] = [
    "car automobile",
    "repair mend",
    "ferry boat",
    "ticket fare",
    "commit changeset",
    "small tiny",
    "mocks stubs",
    "database storage",
    "tea",
];
pub const REVISION: &str = "0123456789012345678901234567890123456789";

fn words() -> impl Iterator<Item = (usize, &'static str)> {
    GROUPS
        .into_iter()
        .enumerate()
        .flat_map(|(group, words)| words.split(' ').map(move |word| (group, word)))
}

/// Rows of a Hadamard matrix, which are at right angles to each other.
fn direction(group: usize) -> impl Iterator<Item = f32> {
    (0..WIDTH)
        .map(move |at| if (at & (group + 1)).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 })
}

pub fn weights() -> Vec<u8> {
    let mut table = vec![0.0; SPECIAL.len() * WIDTH];
    table.extend(words().flat_map(|(group, _)| direction(group)));
    let tensors = [
        ("word_embeddings.weight", vec![table.len() / WIDTH, WIDTH], table),
        ("position_embeddings.weight", vec![POSITIONS, WIDTH], vec![0.0; POSITIONS * WIDTH]),
        ("token_type_embeddings.weight", vec![1, WIDTH], vec![0.0; WIDTH]),
        ("LayerNorm.weight", vec![WIDTH], vec![1.0; WIDTH]),
        ("LayerNorm.bias", vec![WIDTH], vec![0.0; WIDTH]),
    ];
    let mut header = Map::new();
    let mut data = Vec::new();
    for (name, shape, numbers) in tensors {
        let start = data.len();
        data.extend(numbers.into_iter().flat_map(f32::to_le_bytes));
        let info = json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
        header.insert(format!("embeddings.{name}"), info);
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

pub fn tokenizer() -> Vec<u8> {
    let tokens = SPECIAL.into_iter().chain(words().map(|(_, word)| word));
    let vocab: Map<_, _> =
        tokens.zip(0..).map(|(token, id)| (token.to_owned(), json!(id))).collect();
    let special = SPECIAL.iter().zip(0..).map(|(token, id)| {
        json!({ "id": id, "content": token, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false })
    });
    let definition = json!({
        "added_tokens": special.collect::<Value>(),
        "normalizer": { "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": { "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocab },
    });
    definition.to_string().into_bytes()
}

/// Makes it the policy's first model, and leaves its files in `~/toy`.
pub fn offer(sandbox: &Sandbox) {
    let pin =
        |bytes: &[u8]| format!("{{ bytes = {}, sha256 = \"{}\" }}", bytes.len(), sha256(bytes));
    let row = format!(
        "policy = 'embeddings'\n[tables.models.english]\nabout = 'a toy'\nrepository = 'test/toy'\nrevision = '{REVISION}'\n\
         licence = 'MIT'\nweights = {}\ntokenizer = {}\nheads = 1\nmax_tokens = {POSITIONS}\nframe = [1, 2]\nchance = 0.0\nrule_lead = 'Rule:'\n",
        pin(&weights()),
        pin(&tokenizer())
    );
    sandbox.write_home(".config/open-second-brain/policies/embeddings.toml", row);
    sandbox.write_home("toy/model.safetensors", weights());
    sandbox.write_home("toy/tokenizer.json", tokenizer());
}

/// Returns the path of its weights in the hub's cache.
pub fn install(sandbox: &Sandbox) -> PathBuf {
    offer(sandbox);
    let folder = sandbox.apply("search model install --from toy")["folder"].take();
    PathBuf::from(folder.as_str().unwrap()).join("model.safetensors")
}
