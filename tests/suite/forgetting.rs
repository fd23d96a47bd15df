//! `o2b brain forget`: what goes, what stays, and how imports and other devices follow.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::lessons::proven;
use crate::sandbox::{Output, Sandbox, assert_has, assert_lacks, files_under};
use crate::sessions::claude_row;

/// No form of secret matches it, so it is stored as it is.
const WORDS: &str = "Zebra#corn77";

/// The files of the sandbox that hold `word` in their names or bytes, in any letter case.
fn holders(sandbox: &Sandbox, word: &str) -> Vec<String> {
    let mut files = files_under(&sandbox.home);
    files.retain(|name, text| {
        !name.starts_with("hosts/") && format!("{name}{text}").to_lowercase().contains(word)
    });
    files.into_keys().collect()
}

/// Imports a transcript that is kept where `holders` does not look.
fn import(sandbox: &Sandbox, rows: &[Value]) -> Value {
    sandbox
        .write_home("hosts/t.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    sandbox.json("brain import-session hosts/t.jsonl")["files"][0].take()
}

fn transcript(project: &Path, principle: &str) -> Vec<Value> {
    let input = json!({ "topic": "replayed", "signal": "positive", "principle": principle });
    vec![
        claude_row(project, 0, "user", json!(format!("Please \"{principle}\"\nand go on"))),
        claude_row(
            project,
            1,
            "assistant",
            json!([{ "type": "tool_use", "id": "a", "name": "brain_feedback", "input": input }]),
        ),
        claude_row(project, 2, "assistant", json!("Done with the ferry")),
    ]
}

#[track_caller]
fn assert_sound(sandbox: &Sandbox) {
    assert_has(&sandbox.run("doctor --strict").ok(), "All is well");
}

/// Makes the vault of `to` a copy of that of `from`. Without `deletes`, its other files stay.
fn sync(from: &Sandbox, to: &Sandbox, deletes: bool) {
    if deletes {
        fs::remove_dir_all(&to.vault).unwrap();
    }
    files_under(&from.vault).into_iter().for_each(|(name, text)| to.write_note(&name, text));
}

#[test]
fn words_that_came_in_by_every_way_are_in_no_byte_afterwards() {
    let sandbox = proven(&["tabs"]);
    let ferry = sandbox.repository("ferry", Some("git@example.org:ferry"));
    let say = |what: &str| format!("{what} with {WORDS} it's <fine>");
    sandbox.apply("install --target codex");
    let teach = format!("brain teach 'Deploy {WORDS} to the staging server' --scope git");
    let taught = sandbox.json(&teach)["preference_id"].as_str().unwrap().to_owned();
    for id in [&taught, "tabs"] {
        sandbox.apply(&format!("brain lessons approve {id}"));
    }
    sandbox.apply("brain protect --target codex");
    sandbox.run(&format!("brain teach 'Wait {WORDS}' --topic edited")).ok();
    sandbox.run("brain edit edited 'Wait for the build'").ok();

    let mut agent = Agent::new(&sandbox, &ferry);
    let long = format!("{} {WORDS} at last", "x".repeat(72));
    let cut = agent.say("cut", &long, json!({ "raw": say("Said"), "source": [say("Source")] }))["preference_id"].take();
    agent.call("brain_apply_evidence", json!({ "pref_id": cut, "artifact": say("a.rs"), "result": "violated", "note": say("Note") }));
    agent.call("brain_note", json!({ "text": say("Log") }));
    agent.call("brain_pinned_context", json!({ "operation": "write", "content": say("Pad") }));
    agent.call("brain_create_note", json!({ "path": "Plans/zebra corn77 plan", "content": format!("{}\n[[zebra corn77]]", say("Plan")), "frontmatter": { "about": WORDS } }));
    sandbox.write_note("Mine.md", "My own.\n");
    agent.call("brain_append_note", json!({ "path": "Mine", "content": say("Added") }));
    agent.call("brain_decision", json!({ "action": "record", "title": say("Title"), "chosen": say("Chosen"), "assumption": "none" }));
    agent.call("brain_truth", json!({ "operation": "ingest", "entity": "db", "aspect": "login", "value": WORDS, "source": "chat" }));
    agent.call(
        "brain_write_session",
        json!({ "op": "open", "target": "Draft.md", "prompt": say("Prompt") }),
    );
    let prompt = format!(
        "remember: {}\n\n@osb feedback positive topic=marked principle=\"Mark {WORDS}\"",
        say("Wish")
    );
    sandbox.hook("session-capture --debug", &json!({ "cwd": ferry, "prompt": prompt }));
    sandbox.hook("active-inject --debug", &json!({ "cwd": ferry }));
    let rows = transcript(&ferry, &say("Replay"));
    import(&sandbox, &rows);
    for line in ["brain dream", "brain trigger scan", "search index", "report"] {
        sandbox.run(line).ok();
    }
    let before = files_under(&sandbox.home);
    assert!(holders(&sandbox, "zebra").len() > 25);

    let preview = sandbox.run(&format!("brain forget --text {WORDS}")).ok();
    assert_has(&preview, "cannot be undone");
    assert_has(&preview, "git history");
    sandbox.run(&format!("brain forget --text {WORDS} --apply")).fails(6);
    assert_eq!(files_under(&sandbox.home), before);

    let done = Output::of(
        &mut sandbox.command("brain forget --text --apply --yes"),
        format!("{WORDS}\r\n").as_bytes(),
    )
    .ok();
    assert_lacks(&done, "o2b undo");
    assert_eq!([holders(&sandbox, "zebra"), holders(&sandbox, "corn77")].concat(), [""; 0]);
    assert_has(&sandbox.context(&ferry), "Deploy (forgotten) to the staging server");
    assert_has(&sandbox.read_home(".codex/AGENTS.md"), "Mind tabs");
    assert_has(&sandbox.read_note("Mine.md"), "My own.\n\nAdded with (forgotten) it's");
    sandbox.hook("active-inject --host codex", &json!({}));
    assert_sound(&sandbox);

    // The same file, a fork of it, and a later turn that repeats the words.
    let mut later: Vec<Value> = rows
        .iter()
        .map(|row| row.to_string().replace("\"s1\"", "\"s2\"").parse().unwrap())
        .collect();
    later.push(claude_row(&ferry, 9, "user", json!(say("Again"))));
    assert_eq!(import(&sandbox, &rows)["turns_imported"], 0);
    assert_eq!(import(&sandbox, &later)["turns_imported"], 1);
    sandbox.dream();
    assert_eq!(holders(&sandbox, "zebra"), [""; 0]);
}

#[test]
fn a_rule_goes_with_its_story_and_leaves_its_neighbours_whole() {
    let sandbox = proven(&["tabs"]);
    let [ferry, tram] = ["ferry", "tram"].map(|name| sandbox.repository(name, None));
    let mut agent = Agent::new(&sandbox, &ferry);
    let old = agent.rule("old", "Call me Commodore");
    let id = agent.say("quokka-title", "Call me Captain Quokka", json!({ "replaces": old }))["preference_id"].take();
    let id = id.as_str().unwrap();
    agent.say("again", "I am the Quokka in command", json!({ "same_as": id }));
    agent.report(id, "applied");
    let rows = transcript(&ferry, "Call me Captain Quokka");
    import(&sandbox, &rows);
    sandbox.run(&format!("brain edit {id} 'Say Admiral Quokka'")).ok();
    sandbox.dream();
    sandbox.context(&ferry);

    let done = sandbox.apply(&format!("brain forget {id}"));
    assert_eq!(done["written"], true);
    assert_eq!(holders(&sandbox, "quokka"), [""; 0]);
    import(&sandbox, &rows);
    sandbox.dream();
    assert_eq!(holders(&sandbox, "quokka"), [""; 0]);
    assert_eq!(sandbox.preference("tabs")["principle"], "Mind tabs");
    sandbox.run(&format!("brain restore {old}")).ok();
    assert_sound(&sandbox);

    // Another project's rule in the same words is its own.
    let [one, other] = [&ferry, &tram]
        .map(|project| Agent::new(&sandbox, project).rule("pnpm", "Install with pnpm"));
    assert_has(&sandbox.apply(&format!("brain forget {one}"))["out_of_reach"].to_string(), &other);
    assert_lacks(&sandbox.context(&ferry), "pnpm");
    assert_has(&sandbox.context(&tram), "Install with pnpm");
    assert_has(&sandbox.run("brain forget nothing-like-it").fails(2), "no rule, signal or session");
}

#[test]
fn a_signal_takes_only_a_rule_that_rests_on_it_alone() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::new(&sandbox, &sandbox.repository("ferry", None));
    let kept = agent.rule("tabs", "Use tabs");
    let again = agent.say("indent", "Indent like a wombat", json!({ "same_as": kept }));
    let alone = agent.say("alone", "Greet the numbat", json!({}));
    for signal in [again, alone] {
        sandbox.apply(&format!("brain forget {}", signal["signal_id"].as_str().unwrap()));
    }
    sandbox.dream();
    assert_eq!(holders(&sandbox, "mbat"), [""; 0]);
    assert_eq!(sandbox.notes_in("preferences"), [format!("{kept}.md")]);
    assert_sound(&sandbox);
}

#[test]
fn a_session_goes_with_its_signals_and_is_not_imported_again() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    let rows = transcript(&ferry, "Feed the axolotl");
    let fork: Vec<Value> = rows
        .iter()
        .map(|row| row.to_string().replace("\"s1\"", "\"s2\"").parse().unwrap())
        .collect();
    import(&sandbox, &rows);
    import(
        &sandbox,
        &[claude_row(&ferry, 7, "user", json!("Another day"))
            .to_string()
            .replace("\"s1\"", "\"s3\"")
            .parse()
            .unwrap()],
    );
    sandbox.apply("brain forget s1");
    for rows in [rows, fork] {
        assert_eq!(import(&sandbox, &rows)["turns_imported"], 0);
    }
    assert_eq!([holders(&sandbox, "axolotl"), holders(&sandbox, "done with")].concat(), [""; 0]);
    assert_eq!(holders(&sandbox, "another day").len(), 1);
    assert_sound(&sandbox);
}

#[test]
fn a_session_takes_no_turn_of_another_that_only_has_the_same_time_and_length() {
    let sandbox = Sandbox::new();
    let ferry = sandbox.repository("ferry", None);
    for (session, text) in [("s1", "Feed the axolotl"), ("s2", "Feed the pelican")] {
        let mut row = claude_row(&ferry, 7, "user", json!(text));
        row["sessionId"] = session.into();
        import(&sandbox, &[row]);
    }
    sandbox.apply("brain forget s1");
    assert_eq!(["axolotl", "pelican"].map(|word| holders(&sandbox, word).len()), [0, 1]);
}

#[test]
fn words_of_the_format_damage_no_record_and_the_users_own_notes_are_only_named() {
    let sandbox = proven(&["tabs"]);
    sandbox.run("brain teach 'Each status is confirmed by a principle' --topic plain").ok();
    sandbox.write_note("Diary.md", "My status");
    for words in ["principle", "confirmed", "applied"] {
        sandbox.apply(&format!("brain forget --text {words}"));
    }
    assert_has(
        &sandbox.apply("brain forget --text status")["out_of_reach"].to_string(),
        "Diary.md",
    );
    assert_eq!(sandbox.read_note("Diary.md"), "My status");
    assert_eq!(
        sandbox.preference("plain")["principle"],
        "Each (forgotten) is (forgotten) by a (forgotten)"
    );
    assert_eq!(sandbox.preference("tabs")["status"], "confirmed");
    assert_sound(&sandbox);
    for (words, cause) in [("ab", "at least 4"), ("Brain", "own ids"), ("2026-03", "own ids")] {
        assert_has(&sandbox.run(&format!("brain forget --text {words}")).fails(1), cause);
    }
    assert_has(
        &sandbox.run("--as-agent brain forget tabs --apply --yes").fails(1),
        "only the user",
    );
}

#[test]
fn the_doctor_finds_secrets_that_were_stored_in_clear_and_its_command_erases_them() {
    let sandbox = Sandbox::new();
    sandbox.run("brain teach 'Set FTP-NAME=otter19lake and APP-NAME=butterscotch'").ok();
    sandbox.write_note("Mine.md", "password: heron77pond\n");
    Agent::new(&sandbox, &sandbox.repository("ferry", None))
        .call("brain_append_note", json!({ "path": "Mine", "content": "More" }));
    // As a release that did not know these names would have stored them.
    for (name, text) in sandbox.files() {
        sandbox
            .write(&name, text.replace("FTP-NAME", "FTP_PASS").replace("APP-NAME", "APP_SECRET"));
    }
    let found = sandbox.json("doctor")["warnings"].take();
    let finding = found
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["code"] == "stored-secret")
        .unwrap();
    sandbox.run(&format!("{} --yes", &finding["command"].as_str().unwrap()["o2b ".len()..])).ok();
    assert_eq!(
        [holders(&sandbox, "otter19lake"), holders(&sandbox, "butterscotch")].concat(),
        [""; 0]
    );
    assert_has(&sandbox.read_note("Mine.md"), "heron77pond");
    assert_sound(&sandbox);
}

#[test]
fn another_device_follows_whether_or_not_its_files_are_stale() {
    for (target, deletes) in
        [("pref-wait", true), ("pref-wait", false), (&*format!("--text {WORDS}"), true)]
    {
        let [desk, laptop] = [proven(&["tabs"]), proven(&[])];
        desk.run(&format!("brain teach 'Wait for {WORDS} to finish' --topic wait --scope git"))
            .ok();
        sync(&desk, &laptop, true);
        laptop.apply("install --target codex");
        laptop.apply("brain lessons approve wait");
        laptop.apply("brain lessons approve tabs");
        laptop.evidence(1, "wait", "applied");
        for line in ["brain dream", "search index"] {
            laptop.run(line).ok();
        }
        sync(&laptop, &desk, true);

        desk.apply(&format!("brain forget {target}"));
        assert_lacks(&desk.read("log/forgotten/tombstones.desk.jsonl"), "wait");
        sync(&desk, &laptop, deletes);
        laptop.run("brain list").ok();
        // A host's file changes only with consent on its own machine.
        assert_eq!(holders(&laptop, "zebra"), [".codex/AGENTS.md"], "{target}");
        assert_has(&laptop.run("doctor").ok(), "o2b brain forget --synced --apply");
        laptop.apply("brain forget --synced");
        assert_eq!(holders(&laptop, "zebra"), [""; 0]);
        assert_has(&laptop.read_home(".codex/AGENTS.md"), "Mind tabs");
    }
}

#[test]
fn a_stale_file_that_wins_a_conflict_gives_its_words_up() {
    let [desk, laptop] = [Sandbox::new(), Sandbox::new()];
    desk.run(&format!("brain teach 'Wait for {WORDS} to finish' --topic wait")).ok();
    sync(&desk, &laptop, true);
    let stale = laptop.read("preferences/pref-wait.md");
    laptop.write(
        "log/2026-03-01.laptop.md",
        format!("---\nkind: brain-log\n---\n\n## 09:00:00Z — note\n- text: I used {WORDS}\n"),
    );
    desk.apply(&format!("brain forget --text {WORDS}"));
    sync(&desk, &laptop, false);
    laptop.write(
        "preferences/pref-wait.sync-conflict-20260301-090000-ABCDEFG.md",
        desk.read("preferences/pref-wait.md"),
    );
    laptop.write("preferences/pref-wait.md", stale);
    assert_has(&laptop.context(&laptop.home), "Wait for (forgotten) to finish");
    assert_eq!(holders(&laptop, "zebra"), [""; 0]);
}

#[test]
fn a_first_import_keeps_out_what_was_remembered_and_forgotten_and_heeds_no_torn_tombstone() {
    let sandbox = Sandbox::new();
    let project = sandbox.project();
    let prompt = "remember: deploy with Larkspur44";
    sandbox.hook("session-capture", &json!({ "cwd": project, "prompt": prompt }));
    sandbox.run("brain note 'Ask Mu\u{308}ller for Wombat55'").ok();
    Output::of(
        &mut sandbox.command("brain forget --text --apply --yes"),
        "Wombat55\nLarkspur44\nM\u{fc}ller\n".as_bytes(),
    )
    .ok();
    import(&sandbox, &[claude_row(&project, 0, "user", json!(prompt))]);
    assert_eq!(
        ["larkspur", "wombat"].map(|word| holders(&sandbox, &format!(" {word}"))).concat(),
        [""; 0]
    );
    assert_lacks(&sandbox.read("log/2026-03-01.desk.md"), "ller");

    sandbox.edit("log/forgotten/tombstones.desk.jsonl", "}\n", "");
    for line in ["brain import-session hosts/t.jsonl", "doctor"] {
        assert_has(&sandbox.run(line).fails(1), "tombstones.desk.jsonl");
    }
}
