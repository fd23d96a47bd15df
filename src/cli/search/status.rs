use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::search::upkeep;

pub fn run(context: &Context) -> Result<Reply> {
    let status = upkeep::status(context)?;
    let state = match status.last_indexed_at {
        Some(at) => format!(
            "{} pages in {} KiB, last brought up to date at {at}",
            status.documents,
            status.bytes / 1024
        ),
        None if status.exists => {
            "unfinished, damaged or of another release; the next search mends that".to_owned()
        }
        None => "not built yet; the next search builds it".to_owned(),
    };
    let table =
        Table::from_iter([["Index", &context.display(&status.index_path)], ["State", &state]]);
    Ok(Reply::new(&status, table.render()).warning_of(&status.errors))
}
