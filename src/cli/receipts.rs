use serde_json::json;

use super::reply::Reply;
use super::table::Table;
use crate::change::receipt::{self, Listed};
use crate::context::Context;
use crate::error::Result;

pub fn run(context: &Context) -> Result<Reply> {
    let receipts = receipt::list(context, &context.vault()?)?;
    let mut table = Table::with_header(&["RECEIPT", "TIME", "STATE", "CONSENT", "WHAT"]);
    for Listed { id, state, receipt } in &receipts {
        let details = &receipt.details;
        let consent = format!("{} ({})", receipt.actor, details.consent).replace(" ()", "");
        let what = format!("{} {}", receipt.action, receipt.target);
        table.row([id, &receipt.timestamp.to_string(), &state.to_string(), &consent, &what]);
        for file in &details.files {
            table.row(["", "", "", "", &format!("· {}", context.display(&file.path))]);
        }
    }
    let text = if receipts.is_empty() {
        "Nothing has been written to a host yet.".to_owned()
    } else {
        table.render()
    };
    Ok(Reply::new(&json!({ "receipts": receipts }), text))
}
