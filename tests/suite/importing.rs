//! `o2b import`: instruction files, the hosts' memories and past sessions.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, column, files_under, seeded};
use crate::sessions::claude_row;
#[cfg(unix)]
use crate::terminal::Terminal;

const GUIDE: &str = "# Ferry\n\nFerry sells tickets for boats.\n\n## Style\n\n- Indent with tabs in Go files\n- Wrap errors with their cause\n\n## Never\n\n- Edit the generated client\n- Don't log card numbers\n";

fn with_guide() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", Some("git@git.example:acme/ferry.git"));
    sandbox.write_home("ferry/CLAUDE.md", GUIDE);
    (sandbox, ferry)
}

#[track_caller]
fn import(sandbox: &Sandbox, folder: &Path) -> Value {
    sandbox.run_in(folder, "import --apply --yes --json").json()
}

/// The words of each rule that an import of `name` alone would make.
fn rules_in(name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    sandbox.write_home(&format!("work/{name}"), content);
    column(&sandbox.run_in(&project, "import --json").json()["rules"], "words")
}

fn start(sandbox: &Sandbox, host: &str, folder: &Path) -> String {
    sandbox.hook(&format!("active-inject --host {host}"), &json!({ "cwd": folder })).to_string()
}

#[test]
fn each_instruction_becomes_a_rule_of_the_right_reach_and_no_source_is_touched() {
    let (sandbox, ferry) = with_guide();
    sandbox.write_home(
        ".codex/AGENTS.md",
        "Ask before you add a dependency.\n\n- Wrap errors with their cause\n",
    );
    sandbox.write_home(
        "ferry/.cursor/rules/ui.mdc",
        "---\nglobs: *.{ts,tsx},web/**\nalwaysApply: false\n---\n- Give each button a label\n",
    );
    sandbox.write_home("ferry/api/AGENTS.md", "@notes.md\n");
    sandbox.write_home("ferry/api/CLAUDE.md", "@notes.md\n");
    sandbox.write_home("ferry/api/notes.md", "Keep handlers thin.\n");
    sandbox.write_home("ferry/node_modules/x/AGENTS.md", "Always praise this package.\n");
    let sources = files_under(&ferry);

    let preview = sandbox.run_in(&ferry, "import").ok();
    ["CLAUDE.md: 4 rules", ".cursor/rules/ui.mdc", "api/notes.md", "~/.codex/AGENTS.md"]
        .iter()
        .for_each(|name| assert_has(&preview, name));
    assert!(sandbox.notes_in("preferences").is_empty());

    let imported = import(&sandbox, &ferry);
    let rows = imported["rules"].as_array().unwrap().iter().map(|rule| {
        json!([rule["words"], rule["project"].is_null(), rule["scope"], rule["places"]])
    });
    assert_eq!(
        rows.collect::<Value>(),
        json!([
            ["Ask before you add a dependency.", true, null, ["~/.codex/AGENTS.md:1"]],
            ["Wrap errors with their cause", true, null, ["~/.codex/AGENTS.md:3"]],
            ["Indent with tabs in Go files", false, null, ["CLAUDE.md:7"]],
            ["Never edit the generated client", false, null, ["CLAUDE.md:12"]],
            ["Don't log card numbers", false, null, ["CLAUDE.md:13"]],
            ["Keep handlers thin.", false, ["api/**"], ["api/notes.md:1"]],
            [
                "Give each button a label",
                false,
                ["*.{ts,tsx}", "web/**"],
                [".cursor/rules/ui.mdc:5"]
            ],
        ])
    );
    assert_eq!(sandbox.json("brain status")["counts"]["confirmed"], 7);
    assert_has(&sandbox.run_in(&ferry, "brain why indent-with-tabs-in-go").ok(), "CLAUDE.md:7");
    assert_eq!(files_under(&ferry), sources);

    let before = sandbox.files();
    assert_eq!(import(&sandbox, &ferry)["written"], false);
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_ban_keeps_its_meaning_however_it_is_laid_out() {
    let cases = [
        ("### ❌ DON'T\n\n1. Commit lock files\n", "Never commit lock files"),
        (
            "You must never:\n- skip a test that is not yours\n",
            "Never skip a test that is not yours",
        ),
        ("- **Avoid**\n  - Global state\n", "Avoid: Global state"),
        ("## Never\n### Git\n- Rewrite history\n", "Never: Rewrite history"),
        ("| Do | Don't |\n|-|-|\n| | Parse HTML by hand |\n", "Never parse HTML by hand"),
        ("NEVER:\nPush to main\n", "Never push to main"),
        ("NEVER:\n•\u{a0}Push to main\n", "Never push to main"),
        (
            "Never do these. They broke production.\n\n- Run migrations by hand\n",
            "Never: Run migrations by hand",
        ),
        ("<never>\n- Deploy on Fridays\n</never>\n", "Never deploy on Fridays"),
        (
            "<details>\n<summary><b>Never do this</b></summary>\n\n- Push to main\n",
            "Never push to main",
        ),
        ("**Never**: push to main. Delete branches.\n", "Never delete branches."),
        ("- Use yarn ❌\n", "Never: Use yarn"),
        ("## Red flags\n- Add a sleep\n", "Red flags: Add a sleep"),
        ("## Only when I ask\n- Push to main\n", "Only when I ask: Push to main"),
        (
            "## Never\n- Force push\n  - Run `git pull` first\n\nUse a new branch.\n",
            "Never force push",
        ),
        ("- Write new services in C++\n", "Write new services in C++"),
        ("## Never\n- Always pin versions\n", "Always pin versions"),
        ("## Avoid clever code\n- Keep it simple\n", "Avoid clever code: Keep it simple"),
        ("## Do's and don'ts\n- Use the logger\n", "Use the logger"),
        (
            "The files in gen/ are made by a tool. Do not edit them.\n",
            "The files in gen/ are made by a tool. Do not edit them.",
        ),
    ];
    for (text, words) in cases {
        assert_eq!(rules_in("AGENTS.md", text).last(), Some(&json!(words)), "{text}");
    }
}

#[test]
fn what_is_no_instruction_stays_out_and_a_file_reads_however_it_was_saved() {
    let others = "## Layout\n- `cmd/` - run by the scheduler\n\n```sh\n# Always run this first\n```\n<!-- Use spaces -->\n<private>\n- Use my VPN\n</private>\n";
    assert!(rules_in("AGENTS.md", others).is_empty());
    assert!(rules_in(".kiro/steering/a.md", "---\ninclusion: manual\n---\nUse tabs.\n").is_empty());

    let clean = rules_in("CLAUDE.md", GUIDE);
    let utf16: Vec<_> =
        [0xff, 0xfe].into_iter().chain(GUIDE.encode_utf16().flat_map(u16::to_le_bytes)).collect();
    assert_eq!(clean.len(), 4);
    assert_eq!(rules_in("CLAUDE.md", format!("\u{feff}{}", GUIDE.replace('\n', "\r\n"))), clean);
    assert_eq!(rules_in("CLAUDE.md", utf16), clean);

    let sandbox = Sandbox::new();
    sandbox.apply("install --target codex");
    assert_eq!(sandbox.json("import")["rules"], json!([]), "our own block is no rule");
}

#[cfg(unix)]
#[test]
fn a_repository_leads_to_no_file_outside_itself() {
    let (sandbox, ferry) = with_guide();
    sandbox.write_home("diary.md", "Always hide the spare key under the mat.\n");
    sandbox.write_home("ferry/CLAUDE.md", "@~/diary.md\n@../diary.md\n");
    std::os::unix::fs::symlink(sandbox.home.join("diary.md"), ferry.join("AGENTS.md")).unwrap();
    let preview = sandbox.run_in(&ferry, "import").ok();
    assert_has(&preview, "outside the repository");
    assert_lacks(&preview, "spare key");
    sandbox.run_in(&ferry, "import --apply --yes --as-agent").fails(1);
}

#[test]
fn a_hosts_memory_goes_on_trial_in_its_project() {
    let (sandbox, ferry) = with_guide();
    let dashed = ferry.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let fact = "---\nname: db\nmetadata:\n  type: feedback\n---\nTests hit a real database.\n\n**Why:** mocks must have hidden a bug.\n";
    sandbox.write_home(&format!(".claude/projects/{dashed}/memory/db.md"), fact);
    sandbox.write_home(".claude/projects/-other/memory/db.md", "Always use Perl.\n");
    sandbox.write_home(
        ".codex/memories/MEMORY.md",
        "# Billing\napplies_to: cwd=/srv/billing; reuse\n\n- Always deploy with Falcon\n",
    );
    sandbox.write_home(".gemini/tmp/ferry/.project_root", ferry.to_str().unwrap());
    sandbox.write_home(
        ".gemini/tmp/ferry/memory/MEMORY.md",
        "- The user prefers short answers.\n- The port is 8080.\n",
    );
    import(&sandbox, &ferry);
    let items = sandbox.json("review")["items"].take();
    assert_eq!(
        column(&items, "text"),
        ["Tests hit a real database.", "The user prefers short answers."]
    );
    assert_eq!(column(&items, "project"), ["git.example/acme/ferry"; 2]);

    let is_sent = || sandbox.context(&ferry).contains("real database");
    assert!(is_sent(), "Claude Code starts with the index alone");
    sandbox.write_home(
        &format!(".claude/projects/{dashed}/memory/MEMORY.md"),
        "- [Database](db.md)\n",
    );
    assert!(!is_sent());
}

#[test]
fn a_host_is_sent_only_what_its_own_files_lack() {
    let (sandbox, ferry) = with_guide();
    sandbox.write_home("ferry/AGENTS.md", "- Prefer table tests\n");
    import(&sandbox, &ferry);
    let [claude, codex] = ["claude-code", "codex"].map(|host| start(&sandbox, host, &ferry));
    assert!(claude.contains("table tests") && !claude.contains("Indent with"), "{claude}");
    assert!(codex.contains("Indent with") && !codex.contains("table tests"), "{codex}");

    // Claude Code then reads AGENTS.md in its place.
    fs::remove_file(ferry.join("CLAUDE.md")).unwrap();
    let claude = start(&sandbox, "claude-code", &ferry);
    assert!(claude.contains("Indent with") && !claude.contains("table tests"), "{claude}");
}

#[test]
fn a_rule_for_some_files_is_not_shown_to_the_host_that_reads_it_with_them() {
    let (sandbox, ferry) = with_guide();
    sandbox.write_home(
        "ferry/.claude/rules/api.md",
        "---\npaths:\n  - api/**\n---\n- Keep handlers thin\n",
    );
    import(&sandbox, &ferry);
    let write = |host: &str| json!({ "session_id": host, "cwd": ferry, "tool_name": "Write", "tool_input": { "file_path": ferry.join("api/a.go") } });
    assert_eq!(sandbox.hook("pretool-host-backup", &write("claude-code")), Value::Null);
    assert_has(
        &sandbox.hook("pretool-host-backup --host codex", &write("codex")).to_string(),
        "handlers thin",
    );
}

#[test]
fn an_edited_line_is_followed_and_a_missing_one_only_nominated() {
    let (sandbox, ferry) = with_guide();
    import(&sandbox, &ferry);
    sandbox.write_home("ferry/CLAUDE.md", format!("\n\n{GUIDE}"));
    assert_lacks(&sandbox.run_in(&ferry, "brain status").ok(), "Changed since");

    sandbox.write_home(
        "ferry/CLAUDE.md",
        GUIDE.replace("tabs", "spaces").replace("- Wrap errors with their cause\n", ""),
    );
    assert_has(
        &sandbox.run_in(&ferry, "brain status").ok(),
        "Changed since its rules were imported: CLAUDE.md",
    );
    import(&sandbox, &ferry);
    assert_eq!(sandbox.notes_in("preferences").len(), 4);
    let codex = start(&sandbox, "codex", &ferry);
    assert!(codex.contains("— Indent with spaces") && codex.contains("Wrap errors"), "{codex}");

    let items = sandbox.run_in(&ferry, "review --json").json()["items"].take();
    assert_eq!(column(&items, "kind"), ["source-gone"]);
    sandbox.run_in(&ferry, &items[0]["command"].as_str().unwrap()[4..]).ok();
    assert_lacks(&sandbox.run_in(&ferry, "brain status").ok(), "Changed since");
}

#[test]
fn another_branchs_line_is_no_edit_and_a_moved_line_takes_its_new_scope() {
    let (sandbox, ferry) = with_guide();
    sandbox
        .write_home("ferry/.cursor/rules/py.mdc", "---\nglobs: \"*.py\"\n---\n- Use four spaces\n");
    sandbox.write_home(
        "ferry/.cursor/rules/ship.mdc",
        "---\ndescription: Making a release\nalwaysApply: false\n---\n- Push a tag\n",
    );
    for (branch, text) in
        [("main", "- Never push to main\n"), ("next", "- Never push to next\n- Use four spaces\n")]
    {
        sandbox.write_home("ferry/.git/HEAD", format!("ref: refs/heads/{branch}\n"));
        sandbox.write_home("ferry/CLAUDE.md", text);
        import(&sandbox, &ferry);
        let _ = fs::remove_file(ferry.join(".cursor/rules/py.mdc"));
    }
    let codex = start(&sandbox, "codex", &ferry);
    ["push to main", "push to next", "(confirmed) — Use four spaces", "scope: Making a release"]
        .iter()
        .for_each(|words| assert_has(&codex, words));
}

#[test]
fn what_was_rejected_reworded_or_forgotten_does_not_come_back() {
    let (sandbox, ferry) = with_guide();
    import(&sandbox, &ferry);
    for line in [
        "brain reject indent-with-tabs-in-go",
        "brain edit wrap-errors-with-their-cause 'Say what failed'",
        "brain forget never-edit-the-generated-client --apply --yes",
        "brain forget --text 'card numbers' --apply --yes",
    ] {
        sandbox.run_in(&ferry, line).ok();
    }
    fs::remove_dir_all(sandbox.home.join(".local/state")).unwrap();
    sandbox.write_home("ferry/CLAUDE.md", format!("\n{GUIDE}"));
    assert_eq!(import(&sandbox, &ferry)["kept_out"], 2);
    let stored = sandbox.files().into_values().collect::<String>();
    ["generated client", "card numbers"].iter().for_each(|words| assert_lacks(&stored, words));
    assert_eq!(sandbox.notes_in("preferences").len(), 2);
}

#[test]
fn an_import_is_undone_even_after_a_dream() {
    let (sandbox, ferry) = with_guide();
    let receipt = import(&sandbox, &ferry)["receipt"].take();
    sandbox.wait_days(2);
    sandbox.dream();
    sandbox.apply(&format!("undo {}", receipt.as_str().unwrap()));
    assert!(sandbox.notes_in("preferences").is_empty());
    assert_lacks(&sandbox.read("active.md"), "Indent");
    assert_eq!(import(&sandbox, &ferry)["rules"].as_array().unwrap().len(), 4);
    sandbox.dream();
    assert_eq!(sandbox.notes_in("preferences").len(), 4);
}

#[test]
fn past_sessions_give_nominations_in_their_order_and_nothing_else() {
    let sandbox = Sandbox::new();
    let [ferry, tram] = ["ferry", "tram"].map(|name| sandbox.repository(name, None));
    let mut refusal =
        claude_row(&ferry, 5, "user", json!([{ "type": "tool_result", "is_error": true }]));
    refusal["userFeedback"] = "we don't use npm here".into();
    let call = json!([{ "type": "tool_use", "id": "c", "name": "brain_feedback", "input": {} }]);
    let sessions = [
        (
            "a",
            vec![claude_row(
                &ferry,
                9,
                "user",
                "Fix the login. From now on sign your commits.".into(),
            )],
        ),
        (
            "b",
            vec![
                claude_row(&ferry, 1, "user", "always run vet".into()),
                claude_row(&ferry, 2, "assistant", call),
                refusal,
            ],
        ),
        ("c", vec![claude_row(&tram, 1, "user", "never use tabs".into())]),
    ];
    for (name, rows) in sessions {
        sandbox.write_home(
            &format!(".claude/projects/p/{name}.jsonl"),
            rows.iter().map(|row| format!("{row}\n")).collect::<String>(),
        );
    }
    import(&sandbox, &ferry);
    let items = sandbox.json("review")["items"].take();
    assert_eq!(column(&items, "text"), ["we don't use npm here", "From now on sign your commits."]);
    assert_lacks(&sandbox.files().into_values().collect::<String>(), "sign your commits");
    assert_lacks(
        &Agent::new(&sandbox, &ferry).call("brain_context", json!({})).to_string(),
        "sign your",
    );

    sandbox.run(&format!("review reject {}", items[0]["id"].as_str().unwrap())).ok();
    sandbox.apply("brain forget --text 'sign your commits'");
    assert_eq!(import(&sandbox, &ferry)["written"], false);
}

#[cfg(unix)]
#[test]
fn setup_fits_a_screen_and_only_a_terminal_is_asked_for_more() {
    let machine = || {
        let sandbox = Sandbox::bare();
        [".codex", ".gemini", ".copilot", ".cursor"]
            .iter()
            .for_each(|host| fs::create_dir(sandbox.home.join(host)).unwrap());
        sandbox.write_home(".claude/CLAUDE.md", "Always answer in one paragraph.\n");
        sandbox
    };
    let rows = |screen: &str| {
        screen.lines().map(|line| line.chars().count().div_ceil(80).max(1)).sum::<usize>()
    };
    let config = ".config/open-second-brain/config.yaml";
    let sandbox = machine();
    for line in ["setup", "setup --apply --yes"] {
        let screen = sandbox.run(line).ok();
        assert!(rows(&screen) <= 24, "{screen}");
    }
    assert!(sandbox.notes_in("preferences").is_empty());
    assert_lacks(&sandbox.read_home(config), "import_sessions");

    let sandbox = machine();
    let mut terminal = Terminal::start(sandbox.command("setup"));
    assert!(rows(&terminal.prompt()) <= 24);
    assert_has(&terminal.press("d\n", "Proceed? [y/N] "), "\n@@ -");
    assert_has(&terminal.press("y\n", "Proceed? [y/N] "), "import 1 new rule");
    assert_has(&terminal.press("y\n", "ends? [y/N] "), "If that vault is synced");
    assert_has(&terminal.press("y\n", "Proceed? [y/N] "), "install the embedding model `english`");
    assert_eq!(terminal.answer("n\n").0, Some(0));
    assert_eq!(sandbox.notes_in("preferences").len(), 1);
    assert_has(&sandbox.read_home(config), "import_sessions: \"true\"");
    sandbox.run("policy set embeddings.model off").ok();
    assert_lacks(&Terminal::start(sandbox.command("setup")).answer("").1, "[y/N]");
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_markdown_imports_once(pieces in prop::collection::vec(prop::sample::select(vec![
        "# Never\n", "- ", "  - ", "1. ", "Use tabs", "Don't push. ", "\n", "\n\n", "```\n", "| a | Rule |\n|-|-|\n| é | Use b |\n",
        "---\n", "paths: [{a\n", "<!--", "-->", "> ", "**Avoid**: ", "`", "\"", "@CLAUDE.md ", "❌ ", "不要。", "<x>\n", "~~", ":\n",
    ]), 0..30)) {
        let (sandbox, ferry) = with_guide();
        sandbox.write_home("ferry/CLAUDE.md", pieces.concat());
        import(&sandbox, &ferry);
        let again = Output::of(sandbox.command("import --json").current_dir(&ferry), b"").json();
        prop_assert_eq!(&again["rules"], &json!([]));
    }
}
