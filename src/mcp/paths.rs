//! Keeping this machine's paths out of replies, which go to a model's provider.

use serde_json::Value;

use crate::env::{Context, files};
use crate::text::{self, Splices, words};

/// `value`, with a name in place of each folder that we know.
pub fn hidden(mut value: Value, context: &Context) -> Value {
    let dirs = &context.dirs;
    let places = [
        (context.named_vault().ok().flatten(), "<vault>"),
        (dirs.config_file.parent().map(Into::into), "<config>"),
        (Some(dirs.state.clone()), "<state>"),
        (Some(dirs.cache.clone()), "<cache>"),
        (Some(dirs.home.clone()), "~"),
        (Some(context.cwd.clone()), "."),
    ];
    let named = places
        .into_iter()
        .filter_map(|(path, name)| Some((path.filter(|path| path.parent().is_some())?, name)));
    for (path, name) in named.flat_map(|(path, name)| [(files::real(&path), name), (path, name)]) {
        let folder = path.to_string_lossy();
        text::each_string(&mut value, &|text| {
            let mut splices = Splices::default();
            let whole = words::occurrences(text, &folder)
                .filter(|span| !text[..span.start].ends_with(char::is_alphanumeric));
            whole.for_each(|span| splices.replace(span, name));
            splices.apply(text)
        });
    }
    value
}
