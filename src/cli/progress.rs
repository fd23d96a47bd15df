//! A progress bar on stderr, for work that turns out to be long. Only a terminal shows it.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(200);

static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let template = "Indexing {bar:30} {pos}/{len}  Ctrl-C keeps most of what is done";
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(template).expect("a tested template"))
});

pub fn show(done: usize, total: usize) {
    if done == total {
        BAR.finish_and_clear();
    } else if BAR.elapsed() > PATIENCE {
        BAR.set_length(total as u64);
        BAR.set_position(done as u64);
    }
}
