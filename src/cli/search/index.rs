use crate::cli::reply::Reply;
use crate::context::Context;
use crate::error::Result;
use crate::index::{Changes, Start};
use crate::search::upkeep;
use crate::text::line::count;

pub fn run(context: &Context, start: Start) -> Result<Reply> {
    let run = upkeep::index(context, start)?;
    let Changes { added, updated, unchanged, deleted, .. } = run.stats.changes;
    let mut text = format!(
        "{} can be found: {added} added, {updated} updated, {unchanged} unchanged, {deleted} deleted.",
        count(run.stats.documents as usize, "page")
    );
    if run.stats.withheld > 0 {
        text.push_str(&format!(
            " {} withheld, as private or unreadable.",
            count(run.stats.withheld, "file")
        ));
    }
    Ok(Reply::new(&run, text).warning_of(&run.errors))
}
