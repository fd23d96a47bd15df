//! Finding credentials in a text, by the forms of the `secrets` policy.
//!
//! A secret is known by what stands before it (`named`), by a vendor's prefix (`tokens`) or by a
//! [`Pattern`], and never by entropy alone: a git hash or a UUID looks just as random.
//!
//! The built-in [`Forms`] always apply. Those that a machine adds are tried beside them, which is
//! why no override can mask less. They are kept for the whole process, since text is redacted
//! wherever it is read, down to the deserialisers.

mod forms;
mod name;
mod named;
mod site;
mod tokens;
mod value;

use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

pub use forms::{Forms, Params, Pattern};

static BUILT_IN: LazyLock<Forms> = LazyLock::new(Forms::built_in);
static ADDED: RwLock<Option<Arc<Forms>>> = RwLock::new(None);

/// Puts the machine's own forms in force, or with `None` takes them away.
pub fn add(forms: Option<Forms>) {
    *ADDED.write().unwrap_or_else(PoisonError::into_inner) = forms.map(Arc::new);
}

/// All that decides what is masked: this release's code and forms, and the machine's own. What is
/// cached of redacted text depends on it.
pub fn in_force() -> impl Hash {
    (env!("O2B_REDACTION_HASH"), added())
}

fn added() -> Option<Arc<Forms>> {
    ADDED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// The span of each credential in `text`. They are in no order, and may overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut spans = if is_one_short_word(text) { Vec::new() } else { BUILT_IN.find(text) };
    spans.extend(added().iter().flat_map(|forms| forms.find(text)));
    spans
}

/// Most stored values are such a word, and no built-in form matches one.
fn is_one_short_word(text: &str) -> bool {
    text.len() < tokens::LEAST_BYTES
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
}
