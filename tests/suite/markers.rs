//! `@osb feedback` markers in notes.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, column};

const NOTE: &str = r#"# Review
@osb feedback negative topic=no-mocks principle="Do not \"mock\" the db" scope=testing
  @osb feedback positive topic=curly principle=“Editors curl quotes” source=a source=b
@osb feedback negative topic=no-mocks principle="do not \"MOCK\"  the db" scope=testing
@osb feedback sideways topic=x principle=y
@osb feedback positive topic=x principle=two words
@osb loop call the harbour
- @osb feedback positive topic=bullet principle=ignored

> @osb feedback positive topic=quoted principle=ignored

```text
@osb feedback positive topic=fenced principle=ignored
```

<private>
@osb feedback positive topic=private principle=ignored
</private>

```osb
kind: feedback
signal: positive
topic: block
principle: Blocks work: even with colons
```
"#;

#[test]
fn markers_become_signals_once_and_are_ticked_off() {
    let sandbox = Sandbox::new();
    sandbox.write_home("SecondBrain/Notes/review.md", NOTE);
    sandbox
        .write_home("SecondBrain/Notes/diary.md", format!("---\nvisibility: private\n---\n{NOTE}"));
    sandbox.write_home("SecondBrain/Notes/node_modules/readme.md", NOTE);
    assert_has(&sandbox.run("brain scan-inline").stderr, "pass --path, or set notes.read_paths");
    assert_eq!(sandbox.json("brain scan-inline --path Notes --dry-run")["created"], 3);
    assert_eq!(sandbox.events("feedback"), 0);

    sandbox.write("_brain.yaml", "notes:\n  read_paths: [Notes]\n");
    let scan = sandbox.json("brain scan-inline");
    assert_eq!(
        json!([scan["scanned"], scan["created"], scan["deduped"], scan["malformed"]]),
        json!([2, 3, 1, 2])
    );
    insta::assert_snapshot!(fs::read_to_string(sandbox.vault.join("Notes/review.md")).unwrap());
    assert_has(
        &sandbox.read("inbox/processed/sig-2026-03-01-curly-desk.md"),
        r#"source: ["[[Notes/review]]", a, b]"#,
    );

    let again = sandbox.run("brain scan-inline --strict").fails(1);
    assert_has(&again, "0 markers new, 0 recorded before");
    assert_has(&again, "Notes/review.md:5: the signal must be positive or negative");
    assert_has(&again, "Notes/review.md:6: expected key=value, found `words`");
}

#[test]
fn a_note_keeps_its_line_ends_and_a_scan_stays_in_the_vault() {
    let sandbox = Sandbox::new();
    let crlf = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    sandbox.write_home("SecondBrain/a/review.md", NOTE);
    sandbox.write_home("SecondBrain/b/review.md", crlf(NOTE));
    sandbox.run("brain scan-inline --path .").ok();
    let read =
        |folder: &str| fs::read_to_string(sandbox.vault.join(folder).join("review.md")).unwrap();
    assert_eq!(read("b"), crlf(&read("a")));
    assert_has(
        &sandbox.run("brain scan-inline --path ..").fails(2),
        "not a folder or note of the vault",
    );
}

#[test]
fn a_marker_that_markdown_takes_for_quoted_is_reported_and_not_recorded() {
    let sandbox = Sandbox::new();
    let marker = |topic| format!("@osb feedback positive topic={topic} principle=\"Mind {topic}\"");
    let [lazy, code, behind, listed] = ["lazy", "code", "behind", "listed"].map(marker);
    let note =
        format!("> They wrote:\n{lazy}\n\n    {code}\n\n{behind}\n\n- An item\n\n    {listed}\n");
    sandbox.write_note("a.md", note);
    let scan = sandbox.json("brain scan-inline --path a.md");
    assert_eq!(column(&scan["errors"], "line"), [2, 4]);
    assert_has(&scan["errors"][0].to_string(), "put it unindented behind a blank line");
    assert_eq!(column(&sandbox.json("brain list")["preferences"], "topic"), ["behind", "listed"]);
}
