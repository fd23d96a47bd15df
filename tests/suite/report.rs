//! What the operator sees at a glance: `o2b` alone, and the HTML report.

use serde_json::json;

use crate::agent::Agent;
use crate::lessons::proven;
use crate::sandbox::{Sandbox, assert_has, assert_lacks, column, slashed};

#[test]
fn o2b_alone_names_the_next_step_until_there_is_none() {
    assert_has(&Sandbox::bare().run("").ok(), "o2b setup");

    let sandbox = proven(&["small"]);
    sandbox.feedback(3, "tabs", "positive", "Use tabs");
    sandbox.write_note("a.md", "[[Nowhere]]");
    sandbox.run("brain teach 'Never mind small' --topic large --scope git").ok();
    sandbox.run("brain trigger scan").ok();
    insta::assert_snapshot!(sandbox.run("").ok().replace(&slashed(&sandbox.home), "~"));

    sandbox
        .write("policies/learning.toml", "policy = 'learning'\nparams.candidate_threshold = 'x'");
    assert_eq!(column(&sandbox.json("")["to_do"], "command"), ["o2b policy lint"]);
    sandbox.write("policies/learning.toml", "policy = 'learning'");

    sandbox.apply("setup --target codex");
    sandbox.dream();
    sandbox.apply("brain lessons deny small");
    sandbox.run("brain reject large --yes").ok();
    for id in column(&sandbox.json("brain trigger list")["triggers"], "id") {
        sandbox.run(&format!("brain trigger dismiss {}", id.as_str().unwrap())).ok();
    }
    let told = sandbox.run("").ok();
    ["Codex", "Nothing needs you"].iter().for_each(|part| assert_has(&told, part));
}

#[test]
fn the_report_has_each_part_loads_nothing_and_keeps_text_as_text() {
    let sandbox = proven(&["small"]);
    sandbox.run("brain teach 'Mind <script>alert(1)</script> & <img src=x>' --topic markup --scope a\"<b>").ok();
    sandbox.run("brain teach 'Never mind small' --topic large --scope git").ok();
    sandbox.apply("install --target codex");
    Agent::new(&sandbox, &sandbox.home)
        .call("brain_create_note", json!({ "path": "Plan.md", "content": "Sail." }));
    sandbox.wait_days(45);
    sandbox.run("brain trigger scan").ok();

    let page = std::fs::read_to_string(sandbox.json("report")["path"].as_str().unwrap()).unwrap();
    let parts = [
        "Mind &lt;script&gt;alert(1)",
        "<b>3</b>Rules learned",
        "<b>1</b>Corrections that stopped recurring",
        "<b>0</b>Checks that fired",
        "not approved",
        "contradiction",
        "install codex",
        "Plan.md",
        "default-src 'none'",
    ];
    parts.iter().for_each(|part| assert_has(&page, part));
    ["<script", "<img", "\"<b>", "http:", "https:", "url(", "@import"]
        .iter()
        .for_each(|part| assert_lacks(&page, part));
    // Two applications give 0.34, and 45 quiet days take nothing off it.
    assert_has(&page, "points=\"0,112 ");
    assert_has(&page, " 900,112 \"");
}

#[test]
fn a_report_replaces_only_a_report() {
    let sandbox = Sandbox::new();
    sandbox.run("report -o page.html").ok();
    sandbox.run("report -o page.html").ok();
    sandbox.write_home("page.html", "<p>Mine");
    assert_has(&sandbox.run("report -o page.html").fails(1), "is not a report");
    assert_eq!(sandbox.read_home("page.html"), "<p>Mine");
}
